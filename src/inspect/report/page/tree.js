// Draws a tree growing upwards from its root. Each edge is a button.

const LEVEL_HEIGHT = 96;
const NODE_HEIGHT = 30;

const edgeLabel = (node) => (node.score ? `${node.relation} ${signed(node.score)}` : node.relation);
const nodeWidth = (node) => 9 * node.concept.length + 28;
const labelWidth = (node) => 7.2 * edgeLabel(node).length + 20;

// Gives each node the width of its subtree; `above` is the total width of its children.
function measure(node, depth) {
  const children = (node.children ?? []).map((child) => measure(child, depth + 1));
  const above = children.reduce((total, child) => total + child.width, 0);
  const width = Math.max(above, nodeWidth(node) + 36, depth ? labelWidth(node) + 36 : 0);
  const height = Math.max(depth, ...children.map((child) => child.height));
  return { node, depth, children, above, width, height };
}

function pill(x, y, width, height, text) {
  return [
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: height / 2 }),
    svg("text", { x, y }, text),
  ];
}

// `onEdge` gets the node that the chosen edge leads to. The least supported edge is chosen first.
function drawTree(root, atlas, onEdge) {
  const whole = measure(root, 0);
  const y = (depth) => (whole.height - depth) * LEVEL_HEIGHT + NODE_HEIGHT / 2 + 2;
  const [edges, nodes] = [[], []];
  const choose = ({ element, node }, isChosen = true) => {
    press(drawing, element);
    onEdge(node, isChosen);
  };
  const addEdge = (node, [fromX, fromY], [toX, toY]) => {
    const reason = atlas.reasons.get(node.fact);
    const edge = { node, doubt: isGuess(reason) ? 1 : -(reason?.count ?? 0) };
    const [start, end] = [fromY - NODE_HEIGHT / 2, toY + NODE_HEIGHT / 2];
    const onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      choose(edge);
    };
    const name = `Why ${node.fact.replaceAll(" > ", ", ")}`;
    edge.element = svg(
      `g.edge.${isGuess(reason) ? "guess" : ""}`,
      {
        role: "button",
        tabindex: 0,
        "aria-label": name,
        "aria-pressed": false,
        onclick: () => choose(edge),
        onkeydown,
      },
      svg("path", {
        d: `M${fromX} ${start}C${fromX} ${start - 26} ${toX} ${start - 6} ${toX} ${end + 30}V${end}`,
        "stroke-width": 2 + Math.log10(1 + (reason?.count ?? 0)),
      }),
      pill(toX, end + 22, labelWidth(node), 22, edgeLabel(node)),
    );
    edges.push(edge);
  };
  const place = ({ node, depth, children, above, width }, left, parent) => {
    const point = [left + width / 2, y(depth)];
    if (parent) addEdge(node, parent, point);
    nodes.push(
      svg(`g.node.${node.kind}`, pill(...point, nodeWidth(node), NODE_HEIGHT, node.concept)),
    );
    let next = left + (width - above) / 2;
    for (const child of children) {
      place(child, next, point);
      next += child.width;
    }
  };
  place(whole, 0, null);
  const [ground, middle] = [y(0) + NODE_HEIGHT / 2 + 16, whole.width / 2];
  const drawing = svg(
    "svg.tree",
    {
      viewBox: `0 0 ${whole.width} ${ground + 4}`,
      width: whole.width,
      role: "group",
      "aria-label": "The tree",
    },
    svg("path.soil", { d: `M${middle} ${ground - 15}V${ground}M${middle - 30} ${ground}h60` }),
    edges.map((edge) => edge.element),
    nodes,
  );
  if (edges.length)
    choose(
      edges.reduce((most, edge) => (edge.doubt > most.doubt ? edge : most)),
      false,
    );
  else onEdge(null);
  return drawing;
}
