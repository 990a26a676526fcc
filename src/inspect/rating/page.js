// One clip at a time, with two captions whose systems are hidden.

const { version, key, items } = JSON.parse(document.getElementById("index-data").textContent);
const QUESTIONS = [
  ["fluency", "Which reads better?", "123"],
  ["relevance", "Which fits the pictures better?", "456"],
];
const ANSWERS = { left: "A", same: "Neither", right: "B" };

// Answers outlast a closed tab, where the browser allows that.
function remembered() {
  try {
    const stored = JSON.parse(localStorage.getItem(key));
    return stored?.length === items.length ? stored : null;
  } catch {
    return null;
  }
}

const ratings = remembered() ?? items.map(({ clip }) => ({ clip }));
const questionsOf = (index) => QUESTIONS.slice(0, items[index].picture ? 2 : 1);
const isRated = (index) => questionsOf(index).every(([name]) => ratings[index][name]);
const firstUnrated = items.findIndex((_, index) => !isRated(index));
let current = Math.max(0, firstUnrated);

function answer(name, value) {
  ratings[current][name] = value;
  try {
    localStorage.setItem(key, JSON.stringify(ratings));
  } catch {
    // They can still be saved as a file.
  }
  show(current);
}

function save() {
  const file = new Blob([JSON.stringify({ version, key, ratings }, null, 1)]);
  html("a", { href: URL.createObjectURL(file), download: "ratings.json" }).click();
}

function question([name, text, keys]) {
  const button = ([value, label], index) => {
    const onclick = () => answer(name, value);
    const isChosen = ratings[current][name] === value;
    const attributes = { id: `${name}-${value}`, "aria-pressed": isChosen, onclick };
    return html("button.button", attributes, label, html("kbd", keys[index]));
  };
  const buttons = html("div.row", Object.entries(ANSWERS).map(button));
  return html("div.question", { role: "group", "aria-label": text }, html("h2", text), buttons);
}

function show(index) {
  current = Math.min(items.length - 1, Math.max(0, index));
  const [{ picture, captions }, focused] = [items[current], document.activeElement.id];
  const done = items.filter((_, other) => isRated(other)).length;
  const caption = (text, side) =>
    html("div.card", html("h3", "AB"[side]), html("p.sentence", { dir: "auto" }, text));
  const move = (id, step) => html("button.button", { id, onclick: () => show(current + step) }, id);
  const parts = [
    html("h1", `Clip ${current + 1} of ${items.length}`),
    bar(done / items.length),
    picture && html("img", { src: `data:image/jpeg;base64,${picture}`, alt: "The clip" }),
    html("div.spread", captions.map(caption)),
    ...questionsOf(current).map(question),
    html(
      "div.row",
      move("Back", -1),
      move("Next", 1),
      html("button.button.primary", { id: "save", onclick: save }, "Save the ratings"),
      html("span.soft.small", `${done} rated. The arrow keys move between clips.`),
    ),
  ];
  document.getElementById("main").replaceChildren(...parts.filter(Boolean));
  document.getElementById(focused)?.focus();
}

addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) show(current + step);
  const [name, , keys] = questionsOf(current).find((own) => own[2].includes(event.key)) ?? [];
  if (name) answer(name, Object.keys(ANSWERS)[keys.indexOf(event.key)]);
});
show(current);
