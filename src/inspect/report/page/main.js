// Shows the view that the address names: #/clips/ID/ITERATION, #/search/WORDS, #/graph/CONCEPT,
// #/classes/LABEL, #/languages/TAG or #/fix.

const main = document.getElementById("main");
let [currentView, currentAddress, latestRequest] = [null, null, 0];
// By address, a view as it was left: its element, how far it was scrolled, and what had the focus.
const visited = new Map();
history.scrollRestoration = "manual";

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

// Returns the view's name, and a function that renders it.
async function prepare([view, ...rest]) {
  if (["search", "clips", "classes", "fix"].includes(view)) await loadAtlas();
  switch (view) {
    case "search":
      if (browser().input.value !== (rest[0] ?? "")) browser().search(rest[0] ?? "");
      return ["clips", await clipsView()];
    case "clips":
      return ["clips", await clipsView(...rest)];
    case "classes":
      return ["classes", () => classesView(rest[0])];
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
  // The list of clips has one place, whichever search it shows.
  const address = location.hash.replace(/^#\/search.*/, link("clips"));
  const isList = currentView === "clips" && browser().list.getClientRects().length > 0;
  if (isList) browser().state.listTop = browser().list.scrollTop;
  visited.set(currentAddress, {
    element: main.firstElementChild,
    top: scrollY,
    focused: document.activeElement,
  });
  const isOfClip = address.startsWith(`${link("clips")}/`);
  const before = isOfClip ? undefined : visited.get(address);
  const element = view !== "clips" && before ? before.element : make();
  if (!element.isConnected) {
    main.replaceChildren(element);
    scrollTo(0, 0);
  } else if (isOfClip && currentAddress === link("clips")) scrollTo(0, 0);
  if (view === "clips") browser().list.scrollTop = browser().state.listTop ?? 0;
  if (before) {
    if (element.contains(before.focused)) before.focused.focus({ preventScroll: true });
    scrollTo(0, before.top);
  }
  currentAddress = address;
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
  if (event.target.matches("input, select") || event.altKey || event.ctrlKey || event.metaKey)
    return;
  const move = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (move && currentView === "clips") {
    event.preventDefault();
    stepIteration(move);
  } else if (event.key === "/") {
    event.preventDefault();
    await loadAtlas();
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
document.querySelector("[data-view=classes]").hidden = !run.classes;
document.querySelector("[data-view=languages]").hidden = !run.languages.length;
navigate();
