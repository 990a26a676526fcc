// An added language: where injection puts the clips, and its captions beside the pipeline's.

const SPACES = [
  ["action", "visual"],
  ["leaf", "injected"],
  ["object", "text"],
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
  const dot = ([x, y], place) => {
    const [[tone, name], clip] = [SPACES[place % 3], shown[Math.floor(place / 3)]];
    const at = { cx: 10 + x * (width - 20), cy: 10 + y * (height - 20), r: 4 };
    return svg(`circle.${tone}`, at, svg("title", `${clip?.clip}, ${name}: ${clip?.direct}`));
  };
  const label = "A map of visual, injected and text embeddings";
  return html(
    "section.card.stack",
    html(
      "div",
      html("h2", "From pictures into the translator's space"),
      html(
        "p.soft.small",
        "By t-SNE. Each clip has a point before injection, one after it, and one for its sentence. ",
        "Training through the decoder may move the injected points to wherever it reads them best.",
      ),
    ),
    html(
      "p.row.small.soft",
      SPACES.map(([tone, name]) => html(`span.key.${tone}`, name)),
    ),
    svg(
      "svg.map",
      { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
      places.map(dot),
    ),
  );
}

function routes(tag, { clip: id, pivot, pipeline, direct }) {
  const clip = clipsById.get(id);
  const said = (name, sentence) =>
    html("div", html("h3", name), html("p.sentence", { lang: tag, dir: "auto" }, sentence));
  return html(
    "li",
    clip
      ? entry({ ...clip, caption: pivot })
      : html("div.entry", html("div", html("p.sentence", pivot), html("p.soft.small", id))),
    said("Pipeline", pipeline),
    said("Injected", direct),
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
  const tile = (name, place) =>
    html(
      "div.card.tile",
      html("strong", own.validation[place].toFixed(1)),
      html("span.soft.small", `validation CIDEr, ${name}`),
    );
  return html(
    "div.stack",
    html(
      "div.story-head.lead",
      html("h1", `${languageName(own.language)}, with no caption to learn from`),
      run.languages.length > 1 && html("div.stepper", run.languages.map(choice)),
    ),
    own.validation && html("div.tiles", ["injected", "pipeline"].map(tile)),
    own.places.length > 0 && injectionMap(own),
    html(
      "section.card.stack.tight",
      html("h2", `Both routes, for ${counted(own.clips.length, "training clip")}`),
      folded(
        own.clips.map((clip) => routes(own.language, clip)),
        12,
        (items) => html("ul.routes", items),
      ),
    ),
  );
}
