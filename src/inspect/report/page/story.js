// One clip in one iteration: concepts, roots, trees, sentences and caption.

// The concept of each kind whose attention is shown. It lasts from one iteration to the next.
const watched = { clip: null, object: null, action: null };

function step(count, title, about, ...content) {
  const heading = html(
    "div",
    html("h2", html("span.count", count), title),
    html("p.soft.small", about),
  );
  return html("section.card.step.stack", heading, content);
}

// Over a picture, the regions that a concept passes over are darkened. Without one, the others are tinted.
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

function conceptPanel(clip, account, kind) {
  const all = account.concepts.filter((concept) => concept.kind === kind);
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
  const root = account.trees[0]?.root;
  const inTree = [root, ...(root?.children ?? [])].find((node) => node?.kind === kind)?.concept;
  const named = (name) => all.find((concept) => concept.name === name);
  const first = named(watched[kind]) ?? named(inTree) ?? all[0];
  const row = (concept) => {
    const onclick = (event) => {
      watched[kind] = concept.name;
      press(panel, event.currentTarget);
      show(concept);
    };
    const name = html(
      "span",
      concept.name,
      " ",
      notes[concept.source] && html("span.chip.leaf.figure", notes[concept.source]),
    );
    const figure = html("span.figure.small", concept.probability.toFixed(2));
    return html(
      "li",
      html(
        "button.concept",
        { onclick, "aria-pressed": concept === first },
        name,
        bar(concept.probability / all[0].probability),
        figure,
      ),
    );
  };
  show(first);
  const list = folded(ordered.map(row), 6, (rows) => html("ul", rows));
  const panel = html(
    `div.stack.tight.${kind}`,
    title,
    html("div.attention", html("figure", frame, about), list),
  );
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

function grove(clip, trees, atlas) {
  const why = whyPanel(atlas, clip);
  const stage = html("div");
  const show = (tree) => stage.replaceChildren(drawTree(tree.root, atlas, why.show));
  const choice = (tree, rank) => {
    const onclick = (event) => {
      press(choices, event.currentTarget);
      show(tree);
    };
    const worth = html("span.soft.small.figure", `worth ${tree.worth.toFixed(2)}`);
    return html(
      "li",
      html(
        "button.choice",
        { onclick, "aria-pressed": rank === 0 },
        html("span.sentence", tree.sentence),
        worth,
      ),
    );
  };
  const choices = html("ul", trees.map(choice));
  show(trees[0]);
  return html("div.grove", html("div.stack", choices, stage), why.panel);
}

function lessonList({ sentences, iteration }) {
  const most = Math.max(...sentences.map((lesson) => lesson.agreement), 1e-9);
  const origins = {
    tree: "tree",
    corpus: "corpus",
    caption: "own caption",
    correction: "your correction",
  };
  const row = ({ sentence, source, agreement, since, withdrawn }) =>
    html(
      "li",
      html(withdrawn ? "s.sentence" : "span.sentence", sentence),
      html(
        "span.figure",
        withdrawn
          ? html("span.chip", "withdrawn")
          : since === iteration && html("span.chip.leaf", "new"),
        " ",
        html("span.chip", { title: `Since iteration ${since}` }, origins[source]),
      ),
      html(
        "span",
        { title: `Agreement ${agreement.toFixed(2)}` },
        bar(source === "correction" ? 1 : agreement / most),
      ),
    );
  return folded(sentences.map(row), 8, (rows) => html("ul.lessons", rows));
}

// The words that the caption before lacked are marked.
function captionLine(caption, before) {
  if (!caption) return html("h1.caption.soft", "No caption yet");
  const old = before ? before.split(" ") : null;
  const isNew = (word) => {
    const place = old.indexOf(word);
    if (place >= 0) old.splice(place, 1);
    return place < 0;
  };
  return html(
    "h1.caption",
    caption
      .split(" ")
      .map((word, place) => [place > 0 && " ", old && isNew(word) ? html("ins", word) : word]),
  );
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

function storyView(clip, accounts, iteration, atlas) {
  if (watched.clip !== clip) Object.assign(watched, { clip, object: null, action: null });
  const place = Math.max(
    0,
    accounts.findIndex((account) => account.iteration === iteration),
  );
  const [account, before] = [accounts[place], accounts[place - 1]];
  const stop = (own) =>
    html(
      "a",
      {
        href: link("clips", clip.clip, own.iteration),
        "aria-label": `Iteration ${own.iteration}`,
        "aria-current": own === account ? "step" : null,
      },
      own.iteration,
    );
  const history = !account.caption
    ? "The first iteration only learns the concepts."
    : !before?.caption
      ? "The first caption."
      : before.caption === account.caption
        ? `The same as in iteration ${before.iteration}.`
        : `In iteration ${before.iteration}: ${before.caption}`;
  const labels = clip.labels.map((label) =>
    html("a.chip.leaf", { href: link("search", label) }, label),
  );
  return [
    html("a.back", { href: link("clips") }, "← All clips"),
    html(
      "div.story-head",
      html(
        "p.row",
        html("strong.clip-id", clip.clip),
        labels.length > 0 && html("span.soft.small", "labelled"),
        labels,
      ),
      html(
        "nav.stepper",
        { "aria-label": "Iterations" },
        html("span.soft.small", "Iteration"),
        accounts.map(stop),
      ),
    ),
    html(
      "div",
      { "aria-live": "polite" },
      captionLine(account.caption, before?.caption),
      html("p.soft", history),
    ),
    step(
      1,
      "Concepts",
      "What the models see, with its probability. Choose one to see where they look.",
      html(
        "div.spread.kinds",
        ["object", "action"].map((kind) => conceptPanel(clip, account, kind)),
      ),
    ),
    account.roots.length > 0 &&
      step(
        2,
        "Roots",
        "A noun and a verb belong together if they attend to one place: distance 0 is the same, 1 is apart.",
        rootList(account.roots),
      ),
    account.trees.length > 0 &&
      step(
        3,
        "Trees",
        "The best that grew, with RotatE's link scores. Choose an edge; a dotted one is not in the corpus.",
        grove(clip, account.trees, atlas),
      ),
    account.caption &&
      step(
        4,
        "Sentences",
        account.sentences.length
          ? "What the captioner learns for this clip, by how well each suits it."
          : "This clip has no pseudo sentences.",
        account.sentences.length > 0 && lessonList(account),
        correctionForm(clip, account.caption),
      ),
  ];
}
