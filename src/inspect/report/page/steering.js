// Gathers rules while the user reads, and gives them as a steering file. A new file replaces the
// run's rules, so it starts with those.

const rules = [...run.steering];

function addRule(rule, what, clip = null) {
  const isKnown = rules.some(
    (other) => other.rule === rule && other.what === what && other.clip === clip,
  );
  if (!isKnown) rules.push({ rule, what, clip, label: null });
  toast(`${counted(rules.length, "rule")} to download, under “What to fix”`);
}

function ruleButtons(what, clip) {
  const button = (title, rule, id) =>
    html("button.button", { onclick: () => addRule(rule, what, id) }, title);
  return html(
    "div.row",
    button("Ban everywhere", "ban"),
    clip && [
      button("Ban for this clip", "ban", clip.clip),
      button("Pin for this clip", "pin", clip.clip),
    ],
  );
}

function steeringFile() {
  const cell = (value) => {
    // A spreadsheet would run such a cell as a formula; capsprout removes the apostrophe.
    const text = /^'*\s*[=+\-@]/.test(value ?? "") ? `'${value}` : (value ?? "");
    return /[",\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
  };
  const rows = rules.map(({ rule, what, clip, label }) =>
    [rule, what, clip, label].map(cell).join(","),
  );
  return `${["rule,what,clip,label", ...rows].join("\n")}\n`;
}

function steeringCard() {
  const download = () => {
    const href = URL.createObjectURL(new Blob([steeringFile()], { type: "text/csv" }));
    html("a", { href, download: "steering.csv" }).click();
  };
  const remove = (index) => () => {
    rules.splice(index, 1);
    const next = steeringCard();
    card.replaceWith(next);
    next.focus();
  };
  const row = ({ rule, what, clip, label }, index) => {
    const attributes = { onclick: remove(index), "aria-label": `Remove: ${rule} ${what}` };
    const button = html("button.more.figure", attributes, "Remove");
    const scope = clip ?? (label ? `label ${label}` : "all clips");
    return [html("span.chip.figure", rule), what, scope, button];
  };
  const button = html("button.button.primary", { onclick: download }, "Download steering.csv");
  const option = html("code", "--steer steering.csv");
  const card = html(
    "section.card.stack",
    { tabindex: -1 },
    html("h2", "Steer the next round"),
    html(
      "p.soft",
      "Ban or pin an edge, or correct a caption, wherever you see one. The rules gather here until you close the page.",
    ),
    rules.length > 0 && table("table", ["Rule", "What", "For", ""], rules.map(row)),
    (rules.length > 0 || run.steering.length > 0) && [
      html("div.row", button),
      html("p.soft", "Then repeat the run's training command with ", option, "."),
    ],
  );
  return card;
}
