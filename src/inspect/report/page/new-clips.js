// The page of `caption --report`: new clips, each with its frames, caption and confidence.

const labelsOf = () => [];
const hasClasses = run.clips.some((clip) => clip.classes.length);
learnForms(run.forms);

function newClipCard(clip) {
  const [panel, frames] = [wordPanel(), pictures()[clip.index]];
  const rivals = clip.classes.filter(([label, share]) => label !== clip.label && share >= 0.05);
  const scope = { label: clip.classes.some(([label]) => label === clip.label) ? clip.label : null };
  return html(
    "li.card.stack.tight.new-clip",
    frames &&
      html("img.strip", {
        src: `data:image/jpeg;base64,${frames}`,
        alt: "Frames through the clip",
      }),
    html(
      "h2.caption",
      { dir: "auto" },
      clip.caption ? choosableWords(clip.caption, clip.words, panel, scope) : "The clip is blank",
    ),
    panel,
    confidenceLine(clip, hasClasses),
    rivals.length > 0 &&
      html(
        "p.soft.small",
        "It may also be: ",
        rivals.map(([label, share]) => `${label} ${percent(share)}`).join(", "),
      ),
    html("p.soft.small.clip-id", clip.clip),
  );
}

function newClipsView() {
  const all = run.clips.map((clip, index) => ({ ...clip, index }));
  const [list, tally] = [html("div.stack"), html("p.soft.small", { role: "status" })];
  const render = () => {
    const wanted = wordsOf(input.value);
    const isFound = (clip) =>
      [clip.clip, clip.label ?? "", clip.caption].some((text) => hasPhrase(wordsOf(text), wanted));
    const found = all.filter((clip) => !wanted.length || isFound(clip));
    if (order.value === "doubt") found.sort((one, other) => one.confidence - other.confidence);
    tally.textContent = `${number(found.length)} of ${counted(all.length, "clip")}`;
    list.replaceChildren(folded(found, 100, (shown) => html("ul.stack", shown.map(newClipCard))));
  };
  const input = html("input", {
    type: "search",
    placeholder: "Search ids, classes and captions",
    "aria-label": "Search the clips",
    oninput: render,
  });
  const orders = [
    html("option", { value: "doubt" }, "Least confident first"),
    html("option", { value: "given" }, "As given"),
  ];
  const order = html("select", { "aria-label": "Order", onchange: render }, orders);
  render();
  const lead = html(
    "div.lead.stack.tight",
    html("h1", `Captions of ${counted(all.length, "new clip")}`),
    html("p.soft", "Choose any word to learn what put it there."),
  );
  const finder = html("div.stack", html("div.correct", input, order), tally, list);
  return html("div.stack", lead, html("div.atlas", finder, steeringCard()));
}

document.getElementById("main").replaceChildren(newClipsView());
