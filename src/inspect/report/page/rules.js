// The steering rules that the user gathers. A new file replaces the run's rules, so they start with
// those. The browser keeps what was added and removed, for every tab of this run's pages.

const STORAGE_KEY = `capsprout ${run.key}`;
const keyOf = ({ rule, what, clip, label }) => JSON.stringify([rule, what, clip, label]);
const without = (list, others) =>
  list.filter((own) => !others.some((other) => keyOf(other) === keyOf(own)));
const ruleListeners = [];
let unsaved = null;

function storedEdits() {
  try {
    return unsaved ?? JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? { added: [], removed: [] };
  } catch {
    return { added: [], removed: [] };
  }
}

function currentRules() {
  const { added, removed } = storedEdits();
  return [...without(run.steering, removed), ...without(added, run.steering)];
}

function setRules(rules) {
  const edits = { added: without(rules, run.steering), removed: without(run.steering, rules) };
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(edits));
  } catch {
    unsaved = edits;
  }
  ruleListeners.forEach((listener) => listener());
}
addEventListener("storage", () => ruleListeners.forEach((listener) => listener()));

const scopeOf = ({ clip, label }) => clip ?? (label ? `the class ${label}` : "all clips");

function shareClips(one, other) {
  const isForAll = ({ clip, label }) => !clip && !label;
  const covers = ({ label }, { clip }) => label && clip && labelsOf(clip).includes(label);
  const isSame = (one.clip && one.clip === other.clip) || (one.label && one.label === other.label);
  return isForAll(one) || isForAll(other) || isSame || covers(one, other) || covers(other, one);
}

// The concepts of "man + to play > object > guitar" are "man", "play" and "guitar".
function conceptsOf(fact) {
  const [head, , tail] = fact.split(" > ");
  return [...head.split(" + "), tail]
    .filter(Boolean)
    .map((name) => wordsOf(name.replace(/^(to|the) /, "")));
}

function forbids(ban, other) {
  const isEdge = /[>+]/.test(ban.what);
  // A pinned link is also a root, and a link of its verb alone.
  const parts = [other.what, other.what.split(" > ")[0], other.what.replace(/^.* \+ /, "")];
  if (other.rule === "pin" && isEdge) return parts.includes(ban.what);
  const words = other.rule === "pin" ? conceptsOf(other.what).flat() : wordsOf(other.what);
  return conceptsOf(ban.what).every((concept) => hasPhrase(words, concept));
}

// Why training would refuse a rule, or why it is pointless. Null if it is fine.
function objection(rule, others) {
  const count = wordsOf(rule.what).length;
  if (!count) return "Write a sentence first.";
  if (rule.rule === "sentence" && count > run.max_words) {
    return `That has ${count} words, and this run's captions have at most ${run.max_words}.`;
  }
  const contradicts = (other) => {
    const [ban, said] = rule.rule === "ban" ? [rule, other] : [other, rule];
    return ban.rule === "ban" && said.rule !== "ban" && shareClips(ban, said) && forbids(ban, said);
  };
  const other = others.find(contradicts);
  return other
    ? `That contradicts the rule “${other.rule} ${other.what}” for ${scopeOf(other)}. Remove that one first.`
    : null;
}

function describe(rule) {
  const { what } = rule;
  if (rule.rule === "sentence") return `The caption for ${scopeOf(rule)} will be “${what}”`;
  const forms = (spellings.get(what) ?? []).filter((form) => form !== what);
  const inAllForms = forms.length
    ? ` (${forms.join(", ")} too)`
    : /[>+]/.test(what)
      ? ""
      : " in all its forms";
  const name = `“${what.replaceAll(" > ", " → ")}”`;
  return rule.rule === "pin"
    ? `Pinned ${name} for ${scopeOf(rule)}`
    : `Banned ${name}${inAllForms} for ${scopeOf(rule)}`;
}

// A sentence replaces the earlier one of its clip or class. Returns an objection, or else null.
function addRule(kind, what, { clip = null, label = null } = {}) {
  const rule = { rule: kind, what, clip, label };
  const isReplaced = (other) => kind === "sentence" && keyOf({ ...other, what }) === keyOf(rule);
  const others = without(currentRules(), [rule]).filter((other) => !isReplaced(other));
  const problem = objection(rule, others);
  if (!problem) setRules([...others, rule]);
  toast(
    problem ??
      `${describe(rule)}. There ${others.length ? "are" : "is"} ${counted(others.length + 1, "rule")} to download.`,
  );
  return problem;
}

function steeringFile() {
  const cell = (value) => {
    // A spreadsheet would run such a cell as a formula; capsprout removes the apostrophe.
    const text = /^'*\s*[=+\-@]/.test(value ?? "") ? `'${value}` : (value ?? "");
    return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const row = ({ rule, what, clip, label }) => [rule, what, clip, label].map(cell).join(",");
  return `${["rule,what,clip,label", ...currentRules().map(row)].join("\n")}\n`;
}
