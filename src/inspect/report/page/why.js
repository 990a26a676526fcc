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
      return "The corpus lacks it. It comes only from the name of a class.";
    case "predicted":
      return pinned
        ? "The corpus never says so."
        : "The corpus never says so. RotatE predicted it.";
    default:
      if (pinned || isLink) return "The corpus never says so.";
      return "The corpus never pairs them. The clip's own concepts, or its last caption, did.";
  }
}

// `scope` has the clip and the class that rules can be made for.
function explainEdge(panel, edge, atlas, scope) {
  const reason = atlas.reasons.get(edge.fact) ?? { basis: "unseen", count: 0, sentences: [] };
  const sources = reason.sentences.map((own, rank) =>
    quotation(atlas.sentences[own], reason.authors[rank]),
  );
  fill(panel, {}, [
    html("h3", "Why this edge"),
    html("p", html("strong", edge.fact.replaceAll(" > ", " → "))),
    html("p", edge.pinned && "You pinned it. ", evidence(reason, edge)),
    html("ul.stack.tight", sources),
    Boolean(edge.score) &&
      html(
        "p.soft.small",
        `RotatE scores it ${signed(edge.score)}. Higher is likelier, and over 0 is likely.`,
      ),
    edge.relation !== "and" && ruleButtons(edge.fact, scope),
  ]);
}

// `show` scrolls to the panel if the user chose the edge.
function whyPanel(atlas, scope) {
  const panel = html("div.why.edge-reason.stack.tight", { "aria-live": "polite" });
  const show = (edge, isChosen) => {
    panel.replaceChildren();
    if (edge) explainEdge(panel, edge, atlas, scope);
    else panel.append(html("p.soft", "There is no edge here to explain."));
    if (isChosen) reveal(panel);
  };
  return { panel, show };
}
