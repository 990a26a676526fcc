// A clip's training sentences, and what put each word into one.

const nodesOf = (node) => [node, ...(node.children ?? []).flatMap(nodesOf)];

// The reason for a word of `sentence`, in the form that final captions have theirs. `traces` are the
// clip's, up to the one that has the sentence.
function trainingReason(word, { sentence, source, author }, traces, atlas) {
  const spells = (name) => name.split(" ").some((part) => formsOf(word).includes(part));
  const concept = traces.at(-1).concepts.find(({ name }) => spells(name));
  if (source === "correction") return { word, source };
  if (author) return { word, source: author, quote: sentence };
  if (concept?.source === "label" || concept?.source === "pin")
    return { word, source: concept.source };
  const trees = traces.toReversed().flatMap((trace) => trace.trees);
  trees.sort((one, other) => (other.sentence === sentence) - (one.sentence === sentence));
  const node = trees.flatMap((tree) => nodesOf(tree.root)).find((own) => spells(own.concept));
  const reason = atlas.reasons.get(node?.fact);
  if (reason?.basis === "predicted") return { word, source: "predicted", quote: node.fact };
  if (node?.relation !== "subject" && reason?.sentences.length) {
    return { word, source: reason.authors[0], quote: atlas.sentences[reason.sentences[0]] };
  }
  if (concept) return { word, source: "evidence", probability: concept.probability };
  if (run.function_words.includes(word)) return { word, source: "grammar" };
  const learnt = traces
    .at(-1)
    .sentences.find((own) => own.author && own.sentence.split(" ").includes(word));
  if (learnt) return { word, source: learnt.author, quote: learnt.sentence };
  // A tree words its nouns as the corpus does, with their adjectives and counts.
  return { word, source: source === "tree" ? "corpus" : "decoder" };
}

function sentenceList(traces, atlas, scope) {
  const { sentences, iteration } = traces.at(-1);
  const most = Math.max(...sentences.map((own) => own.agreement), 1e-9);
  const origins = {
    tree: "from a tree",
    corpus: "from the corpus",
    caption: "the decoder's",
    correction: "your correction",
  };
  const row = (own) => {
    const { sentence, source, author, agreement: utility, since, withdrawn } = own;
    const newChip = since === iteration && iteration > 2 && html("span.chip.leaf", "new");
    const origin = html(
      AUTHORS[author] ? "span.chip.mark" : "span.chip",
      { title: `Since iteration ${since}` },
      AUTHORS[author] ?? origins[source],
    );
    const panel = wordPanel();
    const words = choosableWords(
      sentence,
      (word) => trainingReason(word, own, traces, atlas),
      panel,
      scope,
    );
    return html(
      "li",
      html(withdrawn ? "s.sentence" : "span.sentence", words),
      html("span.figure", withdrawn ? html("span.chip", "withdrawn") : newChip, " ", origin),
      html(
        "span",
        { title: `MBR utility ${utility.toFixed(2)}` },
        bar(source === "correction" ? 1 : utility / most),
      ),
      panel,
    );
  };
  return folded(sentences.map(row), 8, (rows) => html("ul.pseudo-sentences", rows));
}
