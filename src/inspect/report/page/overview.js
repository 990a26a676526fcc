// The run at a glance.

function headline(summary) {
  if (!run.iterations.length) return "No iteration has ended yet";
  if (!summary?.sentences) return `${counted(run.clips, "clip")}, and no sentence yet`;
  const sentences = counted(summary.sentences, "sentence");
  return run.labelled_clips === run.clips
    ? `${counted(run.clips, "labelled clip")} grew ${sentences}`
    : `${counted(run.clips, "clip")} taught ${sentences}`;
}

function status() {
  const kept = run.best_iteration
    ? ` Iteration ${run.best_iteration} of ${run.iterations.length} is kept.`
    : "";
  const steered = run.steering.length
    ? ` It obeys ${counted(run.steering.length, "steering rule")}.`
    : "";
  const state = run.finished
    ? `The run stopped because ${run.stopped_because}.`
    : "The run was unfinished when this page was written.";
  return state + kept + steered;
}

function tiles(summary) {
  const tile = (figure, name, href) =>
    html(
      href ? "a.card.tile" : "div.card.tile",
      { href },
      html("strong", figure),
      html("span.soft.small", name),
    );
  const [score, scoreName] =
    summary.validation_cider === null
      ? [summary.agreement, "agreement"]
      : [summary.validation_cider, "validation CIDEr"];
  return html(
    "div.tiles",
    summary.named !== null &&
      tile(`${summary.named.toFixed(0)}%`, "of held-out captions name their class"),
    score !== null && tile(score.toFixed(1), scoreName),
    tile(number(run.clips), "training clips", link("clips")),
    tile(number(run.distinct_captions), "distinct captions"),
    tile(
      number(run.findings.reduce((total, count) => total + count)),
      "things to look at",
      link("fix"),
    ),
  );
}

function charts() {
  const withCaptioner = (name) => (summary) => (summary.iteration > 1 ? summary[name] : null);
  const hasReferences = run.iterations.some((summary) => summary.tree_cider !== null);
  const quality = hasReferences
    ? chart("CIDEr", "On the validation clips. The kept iteration is shaded.", [
        ["captioner", "leaf", (summary) => summary.validation_cider],
        ["best tree alone", "object", (summary) => summary.tree_cider],
      ])
    : chart("Agreement", "CIDEr against the sentences that suit each clip.", [
        ["captioner", "leaf", (summary) => summary.agreement],
      ]);
  return html(
    "div.spread",
    quality,
    chart("Loss", "The mean of each iteration's last pass.", [
      ["captioner", "leaf", withCaptioner("loss")],
      ["concept models", "action", (summary) => (summary.iteration === 1 ? summary.loss : null)],
    ]),
    chart("Sentences", "What the captioner trains on.", [
      ["in all", "leaf", (summary) => summary.sentences],
      ["new", "object", (summary) => summary.new_sentences],
    ]),
  );
}

function iterationTable() {
  const columns = [
    ["Loss", "loss", 3],
    ["Sentences", "sentences", 0],
    ["New", "new_sentences", 0],
    ["Named their class, %", "named", 1],
    ["Agreement", "agreement", 1],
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
  return html(
    "section.card",
    table(
      "table.numbers",
      ["Iteration", ...columns.map((column) => column[0])],
      run.iterations.map(row),
    ),
  );
}

function overviewView() {
  const summary = run.iterations[(run.described_iteration ?? run.iterations.length) - 1];
  const lead = html(
    "div.lead.stack.tight",
    html("h1", headline(summary)),
    html("p.soft", status()),
  );
  if (!summary) return lead;
  const stride = Math.max(1, Math.floor(clips.length / 8));
  const examples = clips.filter((_, place) => place % stride === 0).slice(0, 8);
  return html(
    "div.stack",
    lead,
    samplingNotice(),
    tiles(summary),
    charts(),
    examples.length > 0 && html("h2.lead", "Open a clip to see its sentences grow"),
    html(
      "div.spread",
      examples.map((clip) => entry(clip, "a.entry.card")),
    ),
    html("h2.lead", "Every iteration"),
    iterationTable(),
  );
}
