// An added language: where injection puts the clips, and its captions beside the pipeline's.

const SPACES = [
  ["action", "visual"],
  ["leaf", "injected"],
  ["object", "text"],
];

const ROUTES = [
  "The pipeline captions a clip in the run's own language, and translates that. ",
  "The injected route writes the new language straight from the clip. ",
  "Words that only one route has are marked.",
];

function languageName(tag) {
  try {
    return new Intl.DisplayNames("en", { type: "language" }).of(tag);
  } catch {
    return tag;
  }
}

function injectionMap({ clips: shown, places }) {
  const width = Math.min(1300, document.documentElement.clientWidth - 70);
  const height = Math.min(420, width);
  const dot = ([x, y], index) => {
    const [[tone, name], clip] = [SPACES[index % 3], shown[Math.floor(index / 3)]];
    const at = { cx: 10 + x * (width - 20), cy: 10 + y * (height - 20), r: 4 };
    return svg(`circle.${tone}`, at, svg("title", `${clip?.clip}, ${name}: ${clip?.direct}`));
  };
  const label = "A map of visual, injected and text embeddings";
  const about = [
    "By t-SNE. Each clip has a point before injection, one after it, and one for its sentence. ",
    "Training through the decoder may move the injected points to wherever they decode best.",
  ];
  const keys = SPACES.map(([tone, name]) => html(`span.key.${tone}`, name));
  const box = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label };
  return html(
    "section.card.stack",
    heading("From pictures into the translator's space", about),
    html("p.row.small.soft", keys),
    svg("svg.map", box, places.map(dot)),
  );
}

function routes(tag, { clip: id, pivot, pipeline, direct }) {
  const clip = clipsById.get(id);
  const pieces = (sentence) => [
    ...new Intl.Segmenter(undefined, { granularity: "word" }).segment(sentence),
  ];
  const said = (name, sentence, other) => {
    const shared = new Set(pieces(other).map(({ segment }) => segment.toLowerCase()));
    const marked = ({ segment, isWordLike }) =>
      isWordLike && !shared.has(segment.toLowerCase()) ? html("mark", segment) : segment;
    return html(
      "div",
      html("h3", name),
      html("p.sentence", { lang: tag, dir: "auto" }, pieces(sentence).map(marked)),
    );
  };
  return html(
    "li",
    clip
      ? entry({ ...clip, caption: pivot })
      : html("div.entry", html("div", html("p.sentence", pivot), html("p.soft.small", id))),
    said("Pipeline", pipeline, direct || pipeline),
    direct !== "" && said("Injected", direct, pipeline),
  );
}

function languagesView(tag) {
  const own = run.languages.find(({ language }) => language === tag) ?? run.languages[0];
  if (!own) return html("p.notice", html("code", "capsprout transfer"), " adds a language.");
  const choice = ({ language }) =>
    html(
      "a",
      { href: link("languages", language), "aria-current": language === own.language || null },
      languageName(language),
    );
  const score = (name, route) =>
    tile(own.validation[route].toFixed(1), `validation CIDEr, ${name}; higher is better`);
  const rows = own.clips.map((clip) => routes(own.language, clip));
  return html(
    "div.stack",
    html(
      "div.view-head.lead",
      html("h1", `${languageName(own.language)}, with no caption to learn from`),
      run.languages.length > 1 && html("div.stepper", run.languages.map(choice)),
    ),
    html(
      "ul",
      own.measured.map((line) => html("li", line)),
    ),
    own.validation &&
      own.places.length > 0 &&
      html("div.tiles", ["injected", "pipeline"].map(score)),
    own.places.length > 0 && injectionMap(own),
    html(
      "section.card.stack.tight",
      heading(`Its captions of ${counted(own.clips.length, "training clip")}`, ROUTES),
      folded(rows, 12, (items) => html("ul.routes", items)),
    ),
  );
}
