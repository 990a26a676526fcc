// A sentence whose words can be chosen, and the reason for each.

const AUTHORS = { class_name: "made from a class's name", written: "model-written" };
const percent = (share) => `${Math.round(100 * share)}%`;

function quotation(sentence, author) {
  return html(
    "li",
    html("span.sentence", sentence),
    AUTHORS[author] && [" ", html("span.chip.mark", AUTHORS[author])],
  );
}

function wordSource({ source, quote, probability }) {
  switch (source) {
    case "grammar":
      return "It only holds the sentence together.";
    case "correction":
      return "It is from your corrected sentence.";
    case "pin":
      return "You pinned it.";
    case "label":
      return "It is from the clip's label.";
    case "class":
      return `It is from the name of the class that the clip looks like, with a confidence of ${percent(probability)}.`;
    case "evidence":
      return quote
        ? `The clip's evidence: it looks like “${quote}” with a probability of ${percent(probability)}, among the rival answers.`
        : `The clip's evidence: the concept models give it a probability of ${percent(probability)}, among all words of its kind.`;
    case "neutral":
      return "It claims no sex or age: the clip does not show who clearly enough, or people are to be neutral.";
    case "corpus":
      return "It is from a sentence of the corpus that suits the clip.";
    case "class_name":
      return "It is from a sentence that was made from a class's name.";
    case "written":
      return "It is from a sentence that a model wrote of a training clip.";
    case "predicted":
      return `It is from a link that the corpus lacks, and RotatE predicted: ${quote.replaceAll(" > ", " → ")}.`;
    default:
      return "It is only the decoder's habit, from the sentences that it learnt. Nothing in this clip speaks for it.";
  }
}

function explainWord(panel, reason, scope) {
  const { word, source, quote, support } = reason;
  const isQuoted = quote && (source === "corpus" || source in AUTHORS);
  const cosine = `Its cosine with the clip is ${support?.toFixed(2)}. Higher is better: 0 is no evidence, and over 0.15 is good evidence.`;
  panel.replaceChildren();
  fill(panel, {}, [
    html("h3", `Why “${word}”`),
    html("p", wordSource(reason)),
    isQuoted && html("ul", quotation(quote, source)),
    support !== undefined && html("p.soft.small", cosine),
    source !== "grammar" && banWordButtons(word, scope),
  ]);
  panel.hidden = false;
  reveal(panel);
}

const wordPanel = () =>
  html("div.why.word-reason.stack.tight", { "aria-live": "polite", hidden: "" });

// `reasons` has one for each word, or is a function that gives those when first needed. The `panel`
// shows the chosen one's. `isNew` says which words to highlight.
function choosableWords(sentence, reasons, panel, scope, isNew = () => false) {
  if (Array.isArray(reasons) && !reasons.length) return sentence;
  const word = (text, index) => {
    const onclick = ({ currentTarget }) => {
      for (const other of document.querySelectorAll(".word[aria-pressed]"))
        other.removeAttribute("aria-pressed");
      currentTarget.setAttribute("aria-pressed", true);
      explainWord(panel, Array.isArray(reasons) ? reasons[index] : reasons(text), scope);
    };
    return [
      index > 0 && " ",
      html(isNew(text) ? "button.word.new" : "button.word", { onclick }, text),
    ];
  };
  return sentence.split(" ").map(word);
}

// The class that a caption names, and how sure that is.
function confidenceLine({ label, confidence }, hasClasses) {
  const meaning = !hasClasses
    ? "the decoder's mean probability of a word"
    : label
      ? "the chance that the class is right"
      : "the chance that the likeliest class is right";
  const name = hasClasses && html(label ? "span.chip.leaf" : "span.chip", label ?? "no class");
  return html(
    "p.row.small.confidence",
    name,
    html("strong.figure", percent(confidence)),
    html("span.soft", `confidence: ${meaning}. Higher is better.`),
  );
}
