// Finds clips. A clip must match every term: a word in any form, "a phrase in quotes", label:NAME
// for one class, or caption:"…" for one whole caption.

const searchFor = (field, text) => link("search", `${field}:${JSON.stringify(text)}`);

function termsOf(query) {
  const terms = query
    .replace(/[“”]/g, '"')
    .matchAll(/(?:(label|class|caption):)?(?:"((?:[^"\\]|\\.)*)"?|(\S+))/g);
  return [...terms].map(([, field, quoted, bare]) => ({
    field,
    text: bare ?? quoted.replace(/\\(.)/g, "$1"),
  }));
}

function matching(query) {
  const fieldsOf = (clip) =>
    (clip.fields ??= [clip.clip, ...clip.labels, clip.caption ?? clip.concepts.join(" ")].map(
      wordsOf,
    ));
  const test =
    (isAlike) =>
    ({ field, text }) => {
      const words = wordsOf(text);
      if (field === "caption") return (clip) => clip.caption === text;
      if (field)
        return (clip) => clip.labels.some((label) => wordsOf(label).join("") === words.join(""));
      return (clip) =>
        !words.length || fieldsOf(clip).some((own) => hasPhrase(own, words, isAlike));
    };
  const found = (isAlike) => {
    const tests = termsOf(query).map(test(isAlike));
    return clips.filter((clip) => tests.every((passes) => passes(clip)));
  };
  // A word that is still being typed, or a part of an id, matches no whole word.
  const isWord = termsOf(query).every(({ text }) =>
    wordsOf(text).every((word) => spellings.has(word)),
  );
  const whole = found(undefined);
  return whole.length || isWord ? whole : found((word, wanted) => word.startsWith(wanted));
}

// The search of this tab, which outlasts a reload.
const lastSearch = {
  key: `capsprout search ${run.key}`,
  get() {
    try {
      return sessionStorage.getItem(this.key) ?? "";
    } catch {
      return "";
    }
  },
  set(query) {
    try {
      sessionStorage.setItem(this.key, query);
    } catch {
      // The search still works; it is only forgotten.
    }
  },
};
