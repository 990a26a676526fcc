// One clip in one iteration: concepts, roots, trees, sentences and caption.

// The concept of each kind whose attention is shown. It lasts from one iteration to the next.
const watched = { clip: null, object: null, action: null };

function step(count, title, about, ...content) {
  const head = heading([html("span.count", count), title], about);
  return html("section.card.step.stack", head, content);
}

// On a picture, regions with little attention are darkened. Without one, attended ones are tinted.
function paintAttention(frame, { attention, kind }) {
  frame.querySelector("canvas")?.remove();
  const side = Math.sqrt(attention.length);
  if (!side || !Number.isInteger(side)) return;
  const canvas = html("canvas", { width: side, height: side });
  const [context, most] = [canvas.getContext("2d"), Math.max(...attention, 1e-9)];
  const isBlank = frame.classList.contains("blank");
  context.fillStyle = isBlank ? { object: "#3f86d4", action: "#dd822a" }[kind] : "#0b0f0d";
  attention.forEach((weight, cell) => {
    const share = (weight / most) ** 2;
    context.globalAlpha = isBlank ? share : 0.6 * (1 - share);
    context.fillRect(cell % side, Math.floor(cell / side), 1, 1);
  });
  frame.append(canvas);
}

function conceptPanel(clip, trace, kind) {
  const all = trace.concepts.filter((concept) => concept.kind === kind);
  const title = html("h3", `${kind}s`);
  if (!all.length) return html("div", title, html("p.soft", "None was kept."));
  const notes = { label: "label", pin: "pinned", caption: "caption" };
  const isGiven = (concept) => concept.source === "label" || concept.source === "pin";
  const ordered = [
    ...all.filter((own, rank) => rank < 5 || isGiven(own)),
    ...all.filter((own, rank) => rank >= 5 && !isGiven(own)),
  ];
  const frame = picture(clip) ?? html("div.picture.blank");
  const about = html("figcaption.soft.small");
  const show = (concept) => {
    paintAttention(frame, concept);
    const name = html("a", { href: link("graph", entityOf(concept.name, kind)) }, concept.name);
    const isEven = Math.max(...concept.attention) < 1.1 / concept.attention.length;
    about.replaceChildren(
      concept.attention.length ? "Attention of " : "No attention was stored for ",
      name,
      concept.attention.length && isEven ? ": even over the frame" : "",
      `; lift ${signed(concept.lift)}`,
    );
  };
  const root = trace.trees[0]?.root;
  const inTree = [root, ...(root?.children ?? [])].find((node) => node?.kind === kind)?.concept;
  const named = (name) => all.find((concept) => concept.name === name);
  const first = named(watched[kind]) ?? named(inTree) ?? all[0];
  const row = (concept) => {
    const onclick = (event) => {
      watched[kind] = concept.name;
      press(panel, event.currentTarget);
      show(concept);
    };
    const note = notes[concept.source] && html("span.chip.leaf.figure", notes[concept.source]);
    const content = [
      html("span", concept.name, " ", note),
      bar(concept.probability / all[0].probability),
      html("span.figure.small", concept.probability.toFixed(2)),
    ];
    const attributes = { onclick, "aria-pressed": concept === first };
    return html("li", html("button.concept", attributes, content));
  };
  show(first);
  const list = folded(ordered.map(row), 6, (rows) => html("ul", rows));
  const body = html("div.attention", html("figure", frame, about), list);
  const panel = html(`div.stack.tight.${kind}`, title, body);
  return panel;
}

function rootList(roots) {
  const chip = ({ noun, verb, distance, accepted, from_caption, ruling }) => {
    const name = [noun, verb].filter(Boolean).join(" + ");
    const state = ruling ?? (from_caption ? "from the caption" : accepted ? null : "rejected");
    const note = [distance?.toFixed(2), state].filter(Boolean).join(", ");
    return html(
      accepted ? "li.root.kept" : "li.root",
      accepted ? name : html("s", name),
      note && html("span.soft.small.figure", note),
    );
  };
  return folded(roots.map(chip), 10, (chips) => html("ul.roots", chips));
}

function treePanel(clip, trees, atlas) {
  const why = whyPanel(atlas, clip);
  const stage = html("div");
  const show = (tree) => stage.replaceChildren(drawTree(tree.root, atlas, why.show));
  const choice = (tree, rank) => {
    const onclick = (event) => {
      press(choices, event.currentTarget);
      show(tree);
    };
    const score = html("span.soft.small.figure", `score ${tree.worth.toFixed(2)}`);
    const content = [html("span.sentence", tree.sentence), score];
    return html("li", html("button.choice", { onclick, "aria-pressed": rank === 0 }, content));
  };
  const choices = html("ul", trees.map(choice));
  show(trees[0]);
  return html("div.trees", html("div.stack", choices, stage), why.panel);
}

function sentenceList({ sentences, iteration }) {
  const most = Math.max(...sentences.map((own) => own.agreement), 1e-9);
  const origins = {
    tree: "tree",
    corpus: "corpus",
    caption: "own caption",
    correction: "your correction",
  };
  const row = ({ sentence, source, agreement: utility, since, withdrawn }) => {
    const newChip = since === iteration && html("span.chip.leaf", "new");
    const origin = html("span.chip", { title: `Since iteration ${since}` }, origins[source]);
    const share = source === "correction" ? 1 : utility / most;
    return html(
      "li",
      html(withdrawn ? "s.sentence" : "span.sentence", sentence),
      html("span.figure", withdrawn ? html("span.chip", "withdrawn") : newChip, " ", origin),
      html("span", { title: `MBR utility ${utility.toFixed(2)}` }, bar(share)),
    );
  };
  return folded(sentences.map(row), 8, (rows) => html("ul.pseudo-sentences", rows));
}

// Highlights the words that the previous caption lacked.
function captionLine(caption, before) {
  if (!caption) return html("h1.caption.soft", "No caption yet");
  const old = before ? before.split(" ") : null;
  const isNew = (word) => {
    const index = old.indexOf(word);
    if (index >= 0) old.splice(index, 1);
    return index < 0;
  };
  const marked = (word, index) => [index > 0 && " ", old && isNew(word) ? html("ins", word) : word];
  return html("h1.caption", caption.split(" ").map(marked));
}

function correctionForm(clip, caption) {
  const input = html("input", {
    value: caption,
    required: "",
    "aria-label": "A corrected sentence",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    addRule("sentence", input.value.trim(), clip.clip);
  };
  return html("form.correct", { onsubmit }, input, html("button.button", "Correct it"));
}

function captionChange(trace, before) {
  if (!trace.caption) return "The first iteration only trains the concept models.";
  if (!before?.caption) return "The first caption.";
  if (before.caption === trace.caption) return `The same as in iteration ${before.iteration}.`;
  return `In iteration ${before.iteration}: ${before.caption}`;
}

function clipHead(clip, traces, current) {
  const stop = ({ iteration }) => {
    const attributes = {
      href: link("clips", clip.clip, iteration),
      "aria-label": `Iteration ${iteration}`,
      "aria-current": iteration === current ? "step" : null,
    };
    return html("a", attributes, iteration);
  };
  const stops = [html("span.soft.small", "Iteration"), traces.map(stop)];
  const chip = (label) => html("a.chip.leaf", { href: link("search", label) }, label);
  const labelled = clip.labels.length > 0 && html("span.soft.small", "labelled");
  return html(
    "div.view-head",
    html("p.row", html("strong.clip-id", clip.clip), labelled, clip.labels.map(chip)),
    html("nav.stepper", { "aria-label": "Iterations" }, stops),
  );
}

const ABOUT = {
  concepts: "What the concept models detect, with its probability. Choose one to see its attention.",
  roots:
    "A noun and a verb form a root if their attention maps are close: distance 0 is identical, 1 is disjoint.",
  trees:
    "The best trees, with RotatE's link scores. Choose an edge; a dotted one is not in the corpus.",
  sentences: "What the captioner trains on for this clip, by MBR utility.",
};

function traceView(clip, traces, iteration, atlas) {
  if (watched.clip !== clip) Object.assign(watched, { clip, object: null, action: null });
  const found = traces.findIndex((trace) => trace.iteration === iteration);
  const [trace, before] = [traces[Math.max(0, found)], traces[found - 1]];
  const { roots, trees, sentences, caption } = trace;
  const change = html("p.soft", captionChange(trace, before));
  const panels = ["object", "action"].map((kind) => conceptPanel(clip, trace, kind));
  const about = sentences.length ? ABOUT.sentences : "This clip has no pseudo sentences.";
  const list = sentences.length > 0 && sentenceList(trace);
  return [
    backLink(),
    clipHead(clip, traces, trace.iteration),
    html("div", { "aria-live": "polite" }, captionLine(caption, before?.caption), change),
    step(1, "Concepts", ABOUT.concepts, html("div.spread.kinds", panels)),
    roots.length > 0 && step(2, "Roots", ABOUT.roots, rootList(roots)),
    trees.length > 0 && step(3, "Trees", ABOUT.trees, treePanel(clip, trees, atlas)),
    caption && step(4, "Pseudo sentences", about, list, correctionForm(clip, caption)),
  ];
}
