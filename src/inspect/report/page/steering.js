// The buttons and forms that make steering rules, and the card that gives them as a file.

// `scope` may have a training `clip`'s id, and its class's `label`.
function ruleButtons(what, { clip, label } = {}, name = "") {
  const button = (title, rule, scope) =>
    html("button.button", { onclick: () => addRule(rule, what, scope) }, title);
  return html(
    "div.row",
    button(`Ban ${name}everywhere`, "ban"),
    label && button("Ban for this class", "ban", { label }),
    clip && button("Ban for this clip", "ban", { clip }),
    clip && !name && button("Pin for this clip", "pin", { clip }),
  );
}

// Bans a word as noun and as verb, in every form.
function banWordButtons(word, scope) {
  const [name] = spellings.get(word) ?? [word];
  return ruleButtons(name, scope, `“${name}” `);
}

function correctionForm(caption, { clip, label }) {
  const own = currentRules().find(
    (rule) => rule.rule === "sentence" && (clip ? rule.clip === clip : rule.label === label),
  );
  const input = html("input", {
    value: own?.what ?? caption,
    "aria-label": "A corrected sentence",
  });
  const problem = html("p.wrong.small", { role: "alert" });
  const onsubmit = (event) => {
    event.preventDefault();
    const scope = clip && event.submitter !== forClass ? { clip } : { label };
    const isUntouched = caption && wordsOf(input.value).join() === wordsOf(caption).join();
    problem.textContent = isUntouched
      ? "That is the caption as it stands. Change it first."
      : (addRule("sentence", input.value.trim(), scope) ?? "");
  };
  const forClass = label && html("button.button", "Use it for the class");
  const buttons = html("div.row", clip && html("button.button", "Correct this clip"), forClass);
  return html("form.stack.tight", { onsubmit }, html("div.correct", input, buttons), problem);
}

const steeringCard = once(() => {
  const card = html("section.card.stack", { tabindex: -1 });
  const removed = [];
  const download = () => {
    const href = URL.createObjectURL(new Blob([steeringFile()], { type: "text/csv" }));
    html("a", { href, download: "steering.csv" }).click();
  };
  // The second click of a double click would land on the next rule's button.
  const onFirstClick = (change) => (event) => {
    if (event.detail > 1) return;
    change();
    card.focus({ preventScroll: true });
  };
  const row = (rule) => {
    const remove = () => {
      removed.push(rule);
      setRules(without(currentRules(), [rule]));
    };
    const attributes = {
      onclick: onFirstClick(remove),
      "aria-label": `Remove: ${rule.rule} ${rule.what}`,
    };
    return [
      html("span.chip.figure", rule.rule),
      rule.what,
      scopeOf(rule),
      html("button.more.figure", attributes, "Remove"),
    ];
  };
  const undo = () => {
    const { rule, what, clip, label } = removed.pop();
    addRule(rule, what, { clip, label });
    render();
  };
  const render = () => {
    const [rules, last] = [currentRules(), removed.at(-1)];
    const kept = unsaved
      ? "This browser will not store the rules, so download them before you close the page."
      : "This browser keeps the rules.";
    const button = html("button.button.primary", { onclick: download }, "Download steering.csv");
    card.replaceChildren();
    fill(card, {}, [
      html("h2", "Steer the next round"),
      html(
        "p.soft",
        "Ban a word, ban or pin an edge, or correct a caption, wherever you see one. ",
        kept,
      ),
      rules.length > 0 && table("table.rules", ["Rule", "What", "For", ""], rules.map(row)),
      last &&
        html(
          "p.row.small",
          `Removed “${last.rule} ${last.what}”.`,
          html("button.button", { onclick: onFirstClick(undo) }, "Undo"),
        ),
      (rules.length > 0 || run.steering.length > 0) && [
        html("div.row", button),
        html(
          "p.soft",
          "Then repeat the run's training command with ",
          html("code", "--steer steering.csv"),
          ".",
        ),
      ],
    ]);
  };
  ruleListeners.push(render);
  render();
  return card;
});
