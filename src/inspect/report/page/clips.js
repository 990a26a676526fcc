// The searchable list of clips, beside the one that is open.

const PAGE = 60;

function entry(clip, tag = "a.entry") {
  const labels = clip.labels.length > 0 && [html("b", clip.labels.join(", ")), " · "];
  const sentence = html("p.sentence", clip.caption ?? clip.concepts.join(", "));
  const text = html("div", sentence, html("p.soft.small", labels, clip.clip));
  return html(tag, { href: link("clips", clip.clip) }, picture(clip), text);
}

const browser = once(() => {
  const list = html("ul.entries");
  const tally = html("p.soft.small", { role: "status" });
  const detail = html("article.detail.stack");
  const state = { found: clips, open: null, iteration: null };
  const links = () => [...list.querySelectorAll("a")];
  // Tab passes over the list in one step, and the arrow keys move within it.
  const mark = () => {
    const all = links();
    const current = all[state.found.indexOf(state.open)];
    for (const own of all) {
      own.tabIndex = own === (current ?? all[0]) ? 0 : -1;
      if (own === current) own.setAttribute("aria-current", "true");
      else own.removeAttribute("aria-current");
    }
  };
  const nearEnd = new IntersectionObserver(
    (seen) => seen.some((end) => end.isIntersecting) && extend(),
  );
  const extend = () => {
    const count = list.children.length;
    list.append(...state.found.slice(count, count + PAGE).map((clip) => html("li", entry(clip))));
    nearEnd.disconnect();
    if (list.children.length < state.found.length)
      nearEnd.observe(list.children[list.children.length - 10]);
    mark();
  };
  const search = (query) => {
    input.value = query;
    lastSearch.set(query);
    state.found = matching(query.trim());
    tally.textContent = query.trim()
      ? `${number(state.found.length)} of ${counted(clips.length, "clip")}`
      : `${counted(clips.length, "clip")} · / searches, ← → step`;
    list.replaceChildren();
    extend();
  };
  const onkeydown = (event) => {
    const all = links();
    if (event.key === "Enter" && event.target === input) {
      // The focus leaves the box, so that ← and → step.
      all[0]?.focus();
      all[0]?.click();
      event.preventDefault();
    }
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!move) return;
    event.preventDefault();
    const next = all.indexOf(event.target) + move;
    (next < 0 ? input : all[next])?.focus();
  };
  const input = html("input", {
    type: "search",
    placeholder: 'A word, "a phrase" or label:NAME',
    "aria-label": "Search the clips",
    oninput: () => {
      search(input.value);
      if (location.hash.startsWith("#/search/"))
        history.replaceState(null, "", link("search", input.value));
    },
  });
  const finder = html("div.finder", { onkeydown }, input, tally, samplingNotice(), list);
  const element = html("div.browser", finder, detail);
  search(lastSearch.get());
  return { element, input, list, detail, state, search, mark };
});

const backLink = () => html("a.back", { href: link("clips") }, "← The list");

// Returns a function that gives the focus to the like of what has it now, once `root` is drawn anew.
function focusKeeper(root) {
  const focused = document.activeElement;
  if (!root.contains(focused)) return () => {};
  const isInStepper = focused.closest(".stepper");
  const likes = () =>
    [...root.querySelectorAll(focused.localName)].filter(
      (own) => own.classList[0] === focused.classList[0],
    );
  const place = likes().indexOf(focused);
  return () => {
    const like = isInStepper ? null : (likes()[place] ?? likes().at(-1));
    (like ?? root.querySelector(".stepper [aria-current]"))?.focus({ preventScroll: true });
  };
}

function missingClip(id) {
  const command = html("code", "capsprout inspect --clip");
  const advice = ["This page does not hold that clip. ", command, " shows any."];
  return [backLink(), html("p.notice", id === undefined ? "There is no clip to show." : advice)];
}

// Loads the clip's traces, and returns a function that renders the view.
async function clipsView(id, wanted) {
  const { element, detail, state, mark } = browser();
  const current = state.found.includes(state.open) ? state.open : state.found[0];
  const clip = id === undefined ? current : clipsById.get(id);
  const [story, atlas] = clip ? await Promise.all([tracesOf(clip), loadAtlas()]) : [];
  return () => {
    const iteration = run.shown_iterations.includes(Number(wanted))
      ? Number(wanted)
      : run.described_iteration;
    const refocus = focusKeeper(detail);
    if (clip !== state.open) scrollTo(0, 0);
    Object.assign(state, { open: clip, iteration });
    const parts = clip ? traceView(clip, story, iteration, atlas) : missingClip(id);
    detail.replaceChildren(...parts.filter(Boolean));
    element.classList.toggle("open", id !== undefined);
    mark();
    refocus();
    return element;
  };
}

function stepIteration(move) {
  const { open, iteration } = browser().state;
  const next = run.shown_iterations[run.shown_iterations.indexOf(iteration) + move];
  if (!open || !next) return;
  browser().state.iteration = next;
  location.replace(link("clips", open.clip, next));
}
