// What to fix, and the steering rules gathered so far.

function findingCard({ title, about, total, header, rows }) {
  const head = heading([`${title} `, html("span.chip", number(total))], about);
  const list = folded(rows, 8, (shown) => table("table", header, shown));
  const command = html("code", "capsprout inspect --json");
  const cut = html("p.soft.small", `These are the worst ${rows.length}; `, command, " lists all.");
  return html("section.card.stack", head, list, rows.length < total && cut);
}

function confusedClassesCard() {
  const confused = run.classes?.classes.filter((row) => row.taken_for.length) ?? [];
  const title = ["Classes that captions miss ", html("span.chip", number(confused.length))];
  const about = `${HELD_OUT} Add clips of the worst classes, or merge two that cannot be told apart.`;
  return (
    confused.length > 0 &&
    html("section.card.stack", heading(title, about), folded(confused, 8, classRows))
  );
}

// What the last round of steering did to clips that it was not trained on.
function roundCard() {
  if (!run.round) return null;
  const { iterations, validation_cider: cider, clips: all, changed, classes, harms } = run.round;
  const about = [
    `From iteration ${iterations[0]} to ${iterations[1]}. `,
    all > 0 && `The captions of ${number(changed)} of ${counted(all, "held-out clip")} changed. `,
    cider &&
      `Validation CIDEr went from ${cider[0].toFixed(1)} to ${cider[1].toFixed(1)}; higher is better.`,
    !all &&
      !cider &&
      "The run has no classes and no validation clips, so its effect on new clips is not known.",
  ];
  const row = (own) => [
    classLink(own.label),
    `${own.changed} of ${own.clips}`,
    own.named.join(" → "),
    own.example.join(" → "),
  ];
  const header = ["Class", "Changed", "Named", "For example"];
  return html(
    "section.card.stack.round",
    heading("What the last round of steering changed", about),
    harms.map((harm) => html("p.notice", `Warning: ${harm}.`)),
    classes.length > 0 && folded(classes.map(row), 6, (rows) => table("table", header, rows)),
  );
}

function fixView() {
  const { misnamed, thin_labels, disbelieved, collapsed } = run.to_fix;
  const clipLink = (id) => (clipsById.has(id) ? html("a", { href: link("clips", id) }, id) : id);
  const others = ({ labels, distinct_labels }) =>
    distinct_labels > labels.length ? ` and ${number(distinct_labels - labels.length)} more` : "";
  const isClass = (label) => run.classes?.classes.some((row) => row.label === label);
  const findings = [
    {
      title: "Clips whose held-out caption misses their class",
      about: "The surest mistakes are first, since those often have a wrong label.",
      header: ["Clip", "Class", "Its caption as a new clip", "Sure"],
      rows: misnamed.map(({ clip, classes, caption, label, confidence }) => [
        clipLink(clip),
        classes.map((own) => [classLink(own), " "]),
        html("span.sentence", caption),
        html("span.figure", label ? percent(confidence) : "–"),
      ]),
    },
    {
      title: "Labels that the corpus barely covers",
      about:
        "Trees can only say what the corpus has said. Add sentences that name these, and train again. Those made from classes' names are not counted.",
      header: ["Label", "Sentences (more is better)", "Clips"],
      rows: thin_labels.map(({ label, sentences, clips }) => [
        isClass(label) ? classLink(label) : html("a", { href: link("graph", label) }, label),
        number(sentences),
        number(clips),
      ]),
    },
    {
      title: "Clips that may be mislabelled",
      about:
        "These look less like their label than an average clip does: lift is log p(label | clip) − log p(label), so lower is worse. The label may be wrong, or hard to see.",
      header: ["Clip", "Label", "Looks like", "Lift"],
      rows: disbelieved.map(({ clip, label, instead, lift }) => [
        clipLink(clip),
        label,
        instead ?? "–",
        html("span.figure", signed(lift)),
      ]),
    },
    {
      title: "Captions that many clips share",
      about:
        "The captioner has collapsed onto these. Add more varied sentences to the corpus, or correct a few of these clips.",
      header: ["Caption", "Clips", "Their labels"],
      rows: collapsed.map((own) => [
        html("a.sentence", { href: searchFor("caption", own.caption) }, own.caption),
        number(own.clips),
        own.labels.join(", ") + others(own),
      ]),
    },
  ];
  const about = run.described_iteration
    ? `In iteration ${run.described_iteration}, over all ${counted(run.clips, "clip")}.`
    : "There are no records yet.";
  const counts = findings.map((own, index) => ({ ...own, total: run.findings[index] }));
  const found = counts.filter((own) => own.total).map(findingCard);
  const cards = [
    roundCard(),
    confusedClassesCard(),
    found,
    !found.length && html("p.notice", "Nothing was found."),
  ];
  return html(
    "div.stack",
    html("div.lead.stack.tight", html("h1", "What to fix"), html("p.soft", about)),
    html("div.atlas", html("div.stack", cards), steeringCard()),
  );
}
