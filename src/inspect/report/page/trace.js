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
    const isEven = Math.max(...concept.attention) < 1.1 / concept.attention.length;
    paintAttention(frame, isEven ? { attention: [] } : concept);
    const name = html("a", { href: link("graph", entityOf(concept.name, kind)) }, concept.name);
    const isShown = concept.attention.length > 1 && !isEven;
    about.replaceChildren(
      ...(isShown
        ? ["Where ", name, " is: brighter is likelier."]
        : [name, " has no place in the frame."]),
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

function treePanel(trees, atlas, scope) {
  const why = whyPanel(atlas, scope);
  const stage = html("div");
  const show = (tree) => stage.replaceChildren(drawTree(tree.root, atlas, why.show));
  const choice = (tree, rank) => {
    const onclick = (event) => {
      press(choices, event.currentTarget);
      show(tree);
    };
    const score =
      trees.length > 1 && html("span.soft.small.figure", `score ${tree.worth.toFixed(2)}`);
    const content = [html("span.sentence", tree.sentence), score];
    return html("li", html("button.choice", { onclick, "aria-pressed": rank === 0 }, content));
  };
  const choices = html("ul", trees.map(choice));
  show(trees[0]);
  return html("div.trees", html("div.stack", choices, stage), why.panel);
}

// What `caption` gives the clip, with its label and without.
function finalCaptions(clip, { with_label, without_label }, scope) {
  const [panel, main] = [wordPanel(), with_label ?? without_label];
  const words = (own) =>
    own.caption ? choosableWords(own.caption, own.words, panel, scope) : "The clip is blank";
  const line = (name, sentence) => html("p", html("span.soft.small", `${name}: `), sentence);
  const command = html("code", with_label ? "caption --labels" : "caption");
  const heldOut = clip.held_out && !isNamed(clip) && clip.held_out.caption;
  return [
    html("h1.caption", words(main)),
    html(
      "p.soft.small",
      "This is what ",
      command,
      " gives. Choose any word to learn what put it there.",
    ),
    with_label && line("Without its label", html("span.sentence.unlabelled", words(without_label))),
    panel,
    heldOut && line("As a new clip, with its class missed", html("span.sentence.wrong", heldOut)),
  ];
}

// The decoder's caption in training, with the words that it lacked the iteration before highlighted.
function trainingCaption(traces, atlas, scope, tag) {
  const [{ caption }, before] = [traces.at(-1), traces.at(-2)?.caption];
  const [panel, own] = [wordPanel(), { sentence: caption, source: "caption" }];
  const isNew = (word) => Boolean(before) && !before.split(" ").includes(word);
  const words = choosableWords(
    caption,
    (word) => trainingReason(word, own, traces, atlas),
    panel,
    scope,
    isNew,
  );
  const change = !before
    ? ""
    : before === caption
      ? " It is as in the iteration before."
      : ` Before, it was “${before}”.`;
  const about = `The decoder's caption in training. It feeds the next iteration, and is not what users get.${change}`;
  return [html(`${tag}.in-training`, words), html("p.soft.small", about), panel];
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
  const chip = (label) =>
    html(
      "a.chip.leaf",
      { href: clip.held_out ? link("classes", label) : searchFor("label", label) },
      label,
    );
  const labelled = clip.labels.length > 0 && html("span.soft.small", "labelled");
  return html(
    "div.view-head.pinned",
    html("p.row", html("strong.clip-id", clip.clip), labelled, clip.labels.map(chip)),
    html("nav.stepper", { "aria-label": "Iterations" }, stops),
  );
}

const ABOUT = {
  concepts:
    "What the concept models see, each with its probability among its kind: higher is surer. Choose one to see where.",
  roots:
    "A noun and a verb form a root if they are seen in one place. The figure is the distance of their attention: 0 is best, 1 is disjoint.",
  trees:
    "The best trees. A score is the tree's agreement with the retrieved sentences, and an edge's figure is RotatE's score: higher is better for both. Choose an edge; a dotted one is not in the corpus.",
  sentences:
    "What the captioner learns from for this clip; users do not get these. A bar is the MBR utility, the agreement with the retrieved sentences: longer is better. Choose any word.",
};

function traceView(clip, [all, captions], iteration, atlas) {
  if (watched.clip !== clip) Object.assign(watched, { clip, object: null, action: null });
  const traces = all.slice(
    0,
    1 +
      Math.max(
        0,
        all.findIndex((trace) => trace.iteration === iteration),
      ),
  );
  const trace = traces.at(-1);
  const { roots, trees, sentences, caption } = trace;
  const scope = { clip: clip.clip, label: clip.held_out?.classes[0] };
  const isFinal = captions && trace.iteration === run.best_iteration;
  const head = isFinal
    ? finalCaptions(clip, captions, scope)
    : caption
      ? trainingCaption(traces, atlas, scope, "h1.caption")
      : [
          html("h1.caption.soft", "No caption yet"),
          html("p.soft", "The first iteration only trains the concept models."),
        ];
  const panels = ["object", "action"].map((kind) => conceptPanel(clip, trace, kind));
  const steps = [
    ["Concepts", ABOUT.concepts, html("div.spread.kinds", panels)],
    roots.length > 0 && ["Roots", ABOUT.roots, rootList(roots)],
    trees.length > 0 && ["Trees", ABOUT.trees, treePanel(trees, atlas, scope)],
    sentences.length > 0 && [
      "Training sentences",
      ABOUT.sentences,
      sentenceList(traces, atlas, scope),
      isFinal &&
        caption &&
        html("div.stack.tight", trainingCaption(traces, atlas, scope, "p.sentence")),
    ],
  ];
  return [
    backLink(),
    clipHead(clip, all, trace.iteration),
    html("div.stack.tight", head),
    caption && correctionForm(clip.caption ?? caption, scope),
    ...steps.filter(Boolean).map((own, index) => step(index + 1, ...own)),
  ];
}
