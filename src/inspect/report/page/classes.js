// The classes: how often each is named on held-out clips, what it is confused with, and its clips.

const HELD_OUT =
  "Each clip is captioned as if it were new, by a classifier that saw neither it nor its near copies.";
const isNamed = ({ held_out: own }) => own.classes.includes(own.label);
const classLink = (label) => html("a", { href: link("classes", label) }, label);

function mistakes(takenFor, most) {
  const mistake = ({ label, clips: count }, rank) => [
    rank > 0 && ", ",
    label ? classLink(label) : "no class",
    ` (${count})`,
  ];
  return takenFor.slice(0, most).map(mistake);
}

function classRows(rows) {
  const row = ({ label, clips: all, named, share, taken_for }) => [
    classLink(label),
    html("div.share", bar(share / 100), html("span.figure", `${named} of ${all}`)),
    mistakes(taken_for, 3),
  ];
  return table(
    "table.classes",
    ["Class", "Named (more is better)", "Confused with"],
    rows.map(row),
  );
}

function heldOutCards(title, about, own) {
  const card = (clip) => {
    const { caption, label, confidence } = clip.held_out;
    const note = label ? `${label}, ${percent(confidence)} sure` : "no class";
    return entry(
      { ...clip, caption, labels: [note] },
      isNamed(clip) ? "a.entry.card" : "a.entry.card.missed",
    );
  };
  return (
    own.length > 0 &&
    html(
      "section.stack.tight",
      heading(title, about),
      folded(own, 6, (shown) => html("div.cards", shown.map(card))),
    )
  );
}

function classView(row) {
  const own = clips.filter((clip) => clip.held_out?.classes.includes(row.label));
  // Surely right, barely right, barely wrong, surely wrong.
  const merit = (clip) =>
    (isNamed(clip) ? 1 : clip.held_out.label ? -1 : 0) * clip.held_out.confidence;
  own.sort((one, other) => merit(other) - merit(one));
  const best = own.filter(isNamed).slice(0, Math.min(6, Math.ceil(own.length / 2)));
  const worst = own.filter((clip) => !best.includes(clip)).reverse();
  const wrong = worst.filter((clip) => !isNamed(clip)).length;
  const summary = [
    `Named in ${row.named} of ${counted(row.clips, "held-out caption")}. `,
    row.taken_for.length > 0 && ["Confused with ", mistakes(row.taken_for, 8), ". "],
  ];
  const all = html("a", { href: searchFor("label", row.label) }, "List its clips");
  const wording = heading(
    "Its wording",
    "Give every clip of this class, new ones too, one caption.",
  );
  return html(
    "div.stack",
    html(
      "div.lead.stack.tight",
      html("h1", row.label),
      html("p", summary, all),
      html("p.soft.small", HELD_OUT),
    ),
    heldOutCards(
      "Its worst clips",
      "The surest mistakes first: check their labels. Then the least sure.",
      worst.slice(0, Math.max(6, wrong)),
    ),
    heldOutCards("Its best clips", "Named rightly, the surest first.", best),
    html("section.card.stack.tight", wording, correctionForm("", { label: row.label })),
  );
}

function classesView(label) {
  if (!run.classes) return html("p.notice", "This run has no classes: its labels are tags.");
  const row = run.classes.classes.find((own) => own.label === label);
  if (row) return classView(row);
  const { named, clips: all, share, classes } = run.classes;
  const title = html("h1", `${Math.round(share)}% of held-out captions name their class`);
  const about = html(
    "p.soft",
    `${number(named)} of ${counted(all, "clip")}. ${HELD_OUT} The worst class is first.`,
  );
  return html(
    "div.stack",
    html("div.lead.stack.tight", title, about),
    html("section.card", classRows(classes)),
  );
}
