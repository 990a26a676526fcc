// Why an edge is there.

const isGuess = (reason) => reason?.basis === "predicted" || reason?.basis === "unseen";

function evidence({ basis, count }, { pinned, score }) {
  const times = count === 1 ? "once" : `${number(count)} times`;
  const isLink = score !== undefined && score !== null;
  switch (basis) {
    case "corpus":
      return count ? `The corpus says so ${times}.` : "The corpus says so.";
    case "other_subjects":
      return `The corpus never says so of this subject, but ${times} of others.`;
    case "label":
      return "The corpus lacks it. It comes from the name of a class.";
    case "predicted":
      return pinned
        ? "The corpus never says so."
        : "The corpus never says so. RotatE predicted it.";
    default:
      if (pinned || isLink) return "The corpus never says so.";
      return "The corpus never pairs them. The clip's own concepts, or its last caption, did.";
  }
}

// Rules can be made for the `clip`, if there is one.
function explainEdge(panel, edge, atlas, clip) {
  const reason = atlas.reasons.get(edge.fact) ?? { basis: "unseen", count: 0, sentences: [] };
  const rating = edge.score > 0 ? "likely" : "unlikely";
  const sources = reason.sentences.map((index) => html("li.sentence", atlas.sentences[index]));
  fill(panel, {}, [
    html("h3", "Why this edge"),
    html("p", html("strong", edge.fact.replaceAll(" > ", " → "))),
    html("p", edge.pinned && "You pinned it. ", evidence(reason, edge)),
    html("ul.stack.tight", sources),
    typeof edge.score === "number" &&
      html("p.soft.small", `RotatE scores it ${signed(edge.score)}: ${rating}.`),
    edge.relation !== "and" && ruleButtons(edge.fact, clip),
  ]);
}

function whyPanel(atlas, clip) {
  const panel = html("div.why.stack.tight", { "aria-live": "polite" });
  const show = (edge) => {
    panel.replaceChildren();
    if (edge) explainEdge(panel, edge, atlas, clip);
    else panel.append(html("p.soft", "There is no edge here to explain."));
  };
  return { panel, show };
}
