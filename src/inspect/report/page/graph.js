// The graph around a concept, and the map of RotatE's embeddings.

// Curves between the central concept and each row of a list. `leaves` is true for outgoing edges.
function fan(edges, leaves, most) {
  const curve = ({ count }, row) => {
    const [from, to] = leaves ? [edges.length / 2, row + 0.5] : [row + 0.5, edges.length / 2];
    return svg("path", {
      d: `M0 ${from}C0.5 ${from} 0.5 ${to} 1 ${to}`,
      "stroke-width": 1 + 5 * Math.sqrt(count / most),
    });
  };
  const box = {
    viewBox: `0 0 1 ${edges.length || 1}`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  return svg("svg.fan", { ...box, style: { height: `${2 * edges.length}rem` } }, edges.map(curve));
}

function neighbourhood(concept, why) {
  const { incoming, outgoing } = concept;
  const first = outgoing[0] ?? incoming[0];
  const most = Math.max(1, incoming[0]?.count ?? 0, outgoing[0]?.count ?? 0);
  const row = (leaves) => (edge) => {
    const onclick = (event) => {
      press(box, event.currentTarget);
      why.show(edge, true);
    };
    const label = `Why ${edge.fact.replaceAll(" > ", ", ")}`;
    const href = link("graph", edge.concept);
    const attributes = { onclick, "aria-pressed": edge === first, "aria-label": label };
    const parts = [
      html(`a.${kindOf(edge.concept)}`, { href }, edge.concept),
      html(
        "button.chip",
        attributes,
        `${edge.relation} · ${edge.count ? number(edge.count) : "name"}`,
      ),
    ];
    return html("li", leaves ? parts.reverse() : parts);
  };
  const box = html(
    "div.around",
    html("ul.incoming", { "aria-label": "Edges that lead to it" }, incoming.map(row(false))),
    fan(incoming, false, most),
    html(`p.centre.${kindOf(concept.name)}`, concept.name),
    fan(outgoing, true, most),
    html("ul", { "aria-label": "Edges that leave it" }, outgoing.map(row(true))),
  );
  why.show(first);
  return box;
}

function nearestOnMap(here, mapped) {
  if (!here.place) return [];
  const distance = ({ place }) => Math.hypot(place[0] - here.place[0], place[1] - here.place[1]);
  return mapped
    .filter((other) => other !== here)
    .sort((a, b) => distance(a) - distance(b))
    .slice(0, Math.min(8, mapped.length / 4));
}

function embeddingMap(here, mapped, near) {
  const width = Math.min(1300, document.documentElement.clientWidth - 70);
  const height = Math.min(mapped.length < 40 ? 340 : 620, 1.3 * width);
  const point = ({ place }) => [20 + place[0] * (width - 100), 16 + place[1] * (height - 32)];
  const emphasis = (concept) =>
    concept === here ? "here.near" : near.includes(concept) ? "near" : "";
  const radius = (concept) => 2.5 + 6 * Math.sqrt(concept.count / Math.max(1, mapped[0].count));
  const dot = (concept) => {
    const [cx, cy] = point(concept);
    const onclick = () => location.assign(link("graph", concept.name));
    return svg(
      `circle.${kindOf(concept.name)}.${emphasis(concept)}`,
      { cx, cy, r: radius(concept), onclick },
      svg("title", concept.name),
    );
  };
  // The commonest are named first, wherever there is room.
  const taken = [];
  const name = (concept) => {
    const [left, y] = point(concept);
    const [x, length] = [left + radius(concept) + 3, 7.2 * concept.name.length + 12];
    const overlaps = (box) =>
      Math.abs(box.y - y) < 17 && x < box.x + box.length && box.x < x + length;
    if (taken.some(overlaps)) return null;
    taken.push({ x, y, length });
    return svg(`text.${emphasis(concept)}`, { x, y: y + 4 }, concept.name);
  };
  const named = new Set([...(here.place ? [here] : []), ...near, ...mapped]);
  const box = {
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": "A map of the concepts; the nearest are listed above",
  };
  return svg("svg.map", box, mapped.toReversed().map(dot), [...named].map(name));
}

function conceptLookup(atlas) {
  const input = html("input", {
    type: "search",
    list: "concepts",
    placeholder: "Find a concept",
    "aria-label": "Find a concept",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    const wanted = input.value.trim().toLowerCase();
    const [, mark, word] = wanted.match(/^(to |the |an? )?(.*)$/s);
    const names = [word, ...formsOf(word)];
    const [nouns, verbs] = [names, names.map((name) => `to ${name}`)];
    const order =
      mark === "to " ? verbs : word.endsWith("ing") ? [...verbs, ...nouns] : [...nouns, ...verbs];
    const found =
      order.map((name) => atlas.byName.get(name)).find(Boolean) ??
      atlas.concepts.find((own) => word && hasPhrase(wordsOf(own.name), wordsOf(word)));
    if (found) location.assign(link("graph", found.name));
    else toast(`This page has no concept “${wanted}”`);
  };
  const names = atlas.concepts.map(({ name }) => html("option", { value: name }));
  const options = html("datalist", { id: "concepts" }, names);
  return html("form.lookup", { onsubmit }, input, options, html("button.button", "Show"));
}

function edgesCard(here, word, atlas) {
  const why = whyPanel(atlas);
  const about =
    "With how often the corpus has each; “name” is for one that only a class's name has. Choose a count to see the sentences behind it.";
  return html(
    "section.card.stack",
    heading("Its commonest edges", about),
    html("div.atlas", neighbourhood(here, why), why.panel),
    banWordButtons(word),
  );
}

function mapCard(here, atlas) {
  const mapped = atlas.concepts.filter((concept) => concept.place);
  if (!mapped.length) return null;
  const near = nearestOnMap(here, mapped);
  const about = [
    `The ${number(mapped.length)} commonest concepts, by t-SNE of RotatE's vectors. `,
    "Neighbours have similar links; large distances mean little.",
  ];
  const legend = html(
    "p.row.small.soft",
    html("span.key.object", "objects"),
    html("span.key.action", "actions"),
    near.length > 0 && html("span", `· near ${here.name}:`),
    near.map((other) => html("a.chip", { href: link("graph", other.name) }, other.name)),
  );
  const map = embeddingMap(here, mapped, near);
  return html("section.card.stack", heading("Map of the embeddings", about), legend, map);
}

function graphView(atlas, name) {
  const here = name === undefined ? atlas.concepts[0] : atlas.byName.get(name);
  if (!here) {
    const notice = html("p.notice", "This page does not hold that part of the graph.");
    return html("div.stack", notice, conceptLookup(atlas));
  }
  const word = here.name.replace(/^to /, "");
  const search = html("a", { href: link("search", word) }, "Find its clips");
  const uses = here.count
    ? `The corpus has it in ${counted(here.count, "sentence")}. `
    : "The corpus lacks it. ";
  const about = html(
    "p.soft",
    uses,
    here.is_in_a_name && "Sentences made from a class's name have it, and are not counted. ",
    search,
  );
  const title = html("div", html("h1", here.name), about);
  const head = html("div.view-head", title, conceptLookup(atlas));
  return html("div.stack", head, edgesCard(here, word, atlas), mapCard(here, atlas));
}
