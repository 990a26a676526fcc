// The spellings of one word: "dance", "dances", "dancing".

const spellings = new Map();

function learnForms(lists) {
  for (const list of lists) {
    for (const form of list)
      spellings.set(form, [...new Set([...(spellings.get(form) ?? []), ...list])]);
  }
}

// The dictionary form first. A word that the graph lacks has only its plural or its singular.
function formsOf(word) {
  return (
    spellings.get(word) ?? (/[^s]s$/.test(word) ? [word, word.slice(0, -1)] : [word, `${word}s`])
  );
}

// "playing_trombone" and "PlayingTrombone" are two words.
const wordsOf = (text) =>
  text
    .replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")
    .toLowerCase()
    .match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];

// Whether `words` has the words of `phrase` in a row, each in any form.
function hasPhrase(words, phrase, isAlike = (word, wanted) => formsOf(wanted).includes(word)) {
  const startsAt = (start) =>
    phrase.every(
      (wanted, offset) => start + offset < words.length && isAlike(words[start + offset], wanted),
    );
  return words.some((_, start) => startsAt(start));
}
