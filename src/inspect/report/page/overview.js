// The run at a glance.

function headline(summary) {
  if (!run.iterations.length) return "No iteration has ended yet";
  if (!summary?.sentences) return `${counted(run.clips, "clip")}, and no sentence yet`;
  const [clip, sentence] =
    run.labelled_clips === run.clips
      ? ["labelled clip", "pseudo sentence"]
      : ["clip", "training sentence"];
  return `${counted(run.clips, clip)} gave ${counted(summary.sentences, sentence)}`;
}

function status() {
  const kept = run.best_iteration
    ? ` Iteration ${run.best_iteration} of ${run.iterations.length} is kept.`
    : "";
  const steered = run.steering.length
    ? ` It follows ${counted(run.steering.length, "steering rule")}.`
    : "";
  const state = run.finished
    ? `The run stopped because ${run.stopped_because}.`
    : "The run was unfinished when this page was written.";
  return state + kept + steered;
}

function tiles(summary) {
  const [score, scoreName] =
    summary.validation_cider === null
      ? [null]
      : [
          summary.validation_cider,
          "validation CIDEr: agreement with the references; higher is better",
        ];
  const findings = run.findings.reduce((total, count) => total + count);
  return html(
    "div.tiles",
    summary.named !== null &&
      tile(
        `${summary.named.toFixed(0)}%`,
        "of held-out captions name their class; higher is better",
        link("classes"),
      ),
    score !== null && tile(score.toFixed(1), scoreName),
    tile(number(run.clips), "training clips", link("clips")),
    tile(number(run.distinct_captions), "distinct captions; more are more specific"),
    tile(number(findings), "things to look at", link("fix")),
  );
}

function charts() {
  const withCaptioner = (name) => (summary) => (summary.iteration > 1 ? summary[name] : null);
  const hasReferences = run.iterations.some((summary) => summary.tree_cider !== null);
  const quality = hasReferences
    ? chart(
        "CIDEr",
        "Agreement with the validation references. Higher is better. The kept iteration is shaded.",
        [
          ["captioner", "leaf", (summary) => summary.validation_cider],
          ["best tree alone", "object", (summary) => summary.tree_cider],
        ],
      )
    : chart(
        "MBR utility",
        "Agreement with each clip's retrieved sentences, as CIDEr. Higher is better. The kept iteration is shaded.",
        [["captioner", "leaf", (summary) => summary.agreement]],
      );
  return html(
    "div.spread",
    quality,
    chart("Loss", "The captioner's surprise at its training sentences. Lower is better.", [
      ["captioner", "leaf", withCaptioner("loss")],
    ]),
    chart("Sentences", "What the captioner trains on. It stops when none is new.", [
      ["in all", "leaf", withCaptioner("sentences")],
      ["new", "object", withCaptioner("new_sentences")],
    ]),
  );
}

function iterationTable() {
  const columns = [
    ["Loss", "loss", 3],
    ["Sentences", "sentences", 0],
    ["New", "new_sentences", 0],
    ["Named their class, %", "named", 1],
    ["MBR utility", "agreement", 1],
    ["CIDEr", "validation_cider", 1],
    ["Trees' CIDEr", "tree_cider", 1],
  ].filter(([, key]) => run.iterations.some((summary) => summary[key] !== null));
  const figure = (value, digits) =>
    value?.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) ??
    "–";
  const row = (summary) => [
    [
      `${summary.iteration} `,
      summary.iteration === run.best_iteration && html("span.chip.leaf", "kept"),
      summary.round > 0 && [" ", html("span.chip", `steered, round ${summary.round}`)],
    ],
    ...columns.map(([, key, digits]) => figure(summary[key], digits)),
  ];
  const header = ["Iteration", ...columns.map((column) => column[0])];
  const about =
    "The charts above define these figures. Lower is better for the loss, and higher for the scores.";
  const rows = run.iterations.filter((summary) => summary.iteration > 1).map(row);
  return (
    rows.length > 0 &&
    html(
      "section.card.stack.tight",
      heading("Every iteration with a captioner", about),
      table("table.numbers", header, rows),
    )
  );
}

function overviewView() {
  const summary = run.iterations[(run.described_iteration ?? run.iterations.length) - 1];
  const title = html("h1", headline(summary));
  const lead = html("div.lead.stack.tight", title, html("p.soft", status()));
  if (!summary) return lead;
  const stride = Math.max(1, Math.floor(clips.length / 8));
  const examples = clips.filter((_, index) => index % stride === 0).slice(0, 8);
  const cards = examples.map((clip) => entry(clip, "a.entry.card"));
  return html(
    "div.stack",
    lead,
    samplingNotice(),
    tiles(summary),
    roundCard(),
    charts(),
    examples.length > 0 && html("h2.lead", "Open a clip to see how its sentences were derived"),
    html("div.spread", cards),
    iterationTable(),
  );
}
