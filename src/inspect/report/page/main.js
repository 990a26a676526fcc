// Shows the view that the address names: #/clips/ID/ITERATION, #/search/WORDS, #/graph/CONCEPT,
// #/languages/TAG or #/fix.

const main = document.getElementById("main");
let [currentView, latestRequest] = [null, 0];

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

// Returns the view's name, and a function that renders it.
async function prepare([view, ...rest]) {
  switch (view) {
    case "search":
      browser().search(rest[0] ?? "");
      return ["clips", await clipsView()];
    case "clips":
      return ["clips", await clipsView(...rest)];
    case "graph": {
      const atlas = await loadAtlas();
      return ["graph", () => graphView(atlas, rest[0])];
    }
    case "languages":
      return ["languages", () => languagesView(rest[0])];
    case "fix":
      return ["fix", fixView];
    default:
      return ["overview", overviewView];
  }
}

async function navigate() {
  const request = ++latestRequest;
  const [view, make] = await prepare(location.hash.split("/").slice(1).map(decoded));
  if (request !== latestRequest) return;
  const element = make();
  if (!element.isConnected) {
    main.replaceChildren(element);
    scrollTo(0, 0);
  }
  // What had the focus may be gone or hidden, and Tab should go on from the new view.
  const focused = document.activeElement;
  if (currentView && (focused === document.body || !focused.getClientRects().length))
    main.focus({ preventScroll: true });
  currentView = view;
  for (const tab of document.querySelectorAll("[data-view]")) {
    if (tab.dataset.view === view) tab.setAttribute("aria-current", "page");
    else tab.removeAttribute("aria-current");
  }
  document.body.dataset.shown = location.hash || "#/";
}

addEventListener("keydown", async (event) => {
  if (event.target.matches("input") || event.altKey || event.ctrlKey || event.metaKey) return;
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move && currentView === "clips") {
    event.preventDefault();
    stepIteration(move);
  } else if (event.key === "/") {
    event.preventDefault();
    if (!browser().input.getClientRects().length) {
      history.pushState(null, "", link("clips"));
      await navigate();
    }
    browser().input.focus();
    browser().input.select();
  }
});
addEventListener("hashchange", navigate);

// The folder's name is not stored, so that a copied run needs no new report.
const runName = decoded(location.pathname.split("/").at(-2) ?? "");
document.getElementById("run-name").textContent = runName;
document.title = `${runName} · capsprout`;
document.querySelector("[data-view=languages]").hidden = !run.languages.length;
navigate();
