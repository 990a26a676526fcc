// What to fix, and the steering rules gathered so far.

function findingCard({ title, about, total, header, rows }) {
  const count = html("span.chip", number(total));
  const head = heading([`${title} `, count], total ? about : "None was found.");
  const list = rows.length > 0 && folded(rows, 8, (shown) => table("table", header, shown));
  const command = html("code", "capsprout inspect --json");
  const cut = html("p.soft.small", `These are the worst ${rows.length}; `, command, " lists all.");
  return html("section.card.stack", head, list, rows.length < total && cut);
}

function fixView() {
  const { thin_labels, disbelieved, collapsed } = run.to_fix;
  const clipLink = (id) => (clipsById.has(id) ? html("a", { href: link("clips", id) }, id) : id);
  const others = ({ labels, distinct_labels }) =>
    distinct_labels > labels.length ? ` and ${number(distinct_labels - labels.length)} more` : "";
  const findings = [
    {
      title: "Labels that the corpus barely covers",
      about:
        "Trees can only say what the corpus has said. Add sentences that name these, and train again.",
      header: ["Label", "Sentences", "Clips"],
      rows: thin_labels.map(({ label, sentences, clips }) => [
        html("a", { href: link("graph", label) }, label),
        number(sentences),
        number(clips),
      ]),
    },
    {
      title: "Clips that may be mislabelled",
      about:
        "These look less like their label than an average clip does: lift is log p(label | clip) − log p(label). The label may be wrong, or hard to see.",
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
        html("a.sentence", { href: link("search", `"${own.caption}"`) }, own.caption),
        number(own.clips),
        own.labels.join(", ") + others(own),
      ]),
    },
  ];
  const about = run.described_iteration
    ? `In iteration ${run.described_iteration}, over all ${counted(run.clips, "clip")}.`
    : "There are no records yet.";
  const cards = findings.map((own, index) => findingCard({ ...own, total: run.findings[index] }));
  return html(
    "div.stack",
    html("div.lead.stack.tight", html("h1", "What to fix"), html("p.soft", about)),
    html("div.atlas", html("div.stack", cards), steeringCard()),
  );
}
