// Moving about a thread. Each jump is an entry in the browser's history, so that Back undoes it.
// A notebook's frame has no address of its own, and its history is the notebook's.
const hasHistory = location.protocol !== "about:";
const controls = all("nav :is(input, select):not(#person)");
const valueName = (control) => (control.type === "checkbox" ? "checked" : "value");
const shownArticles = () => all("article:not([hidden])");

// The first comment that reaches below the controls.
function topArticle() {
  const [articles, edge] = [shownArticles(), Math.max($("nav").getBoundingClientRect().bottom, 0)];
  return articles.find((article) => article.getBoundingClientRect().bottom > edge) ?? articles.at(-1);
}

// In a long thread, comments get their true height only as they come near the screen, so this scrolls again.
let scrolling;
function scrollSteadily(scroll, frames = 4) {
  cancelAnimationFrame(scrolling);
  scroll();
  if (frames) scrolling = requestAnimationFrame(() => scrollSteadily(scroll, frames - 1));
}

function mark(node) {
  $(".here")?.classList.remove("here");
  node?.article.classList.add("here");
}

function applyControls() {
  arrange($("#order").value);
  document.body.classList.toggle("attention", Boolean($("#attention")?.checked));
  filter(+$("#threshold").value, $("#inner").checked);
}

// A position is kept as a comment and its distance from the top, which outlasts any change of heights.
let saving;
function save() {
  clearTimeout(saving);
  if (!hasHistory) return;
  const top = topArticle();
  const state = {
    ...tree, controls: controls.map((control) => control[valueName(control)]), held: held ? focus : null,
    here: nodeOf($(".here"))?.number, focused: nodeOf(document.activeElement)?.number,
    top: nodeOf(top).number, offset: top.getBoundingClientRect().top,
  };
  history.replaceState(state, "");
}

function restore(state) {
  Object.assign(tree, { part: state.part, opened: state.opened });
  layOut();
  mark(nodes[state.here - 1]);
  hold(state.held);
  nodes[state.focused - 1]?.article.focus({ preventScroll: true });
  let top = nodes[state.top - 1] ?? nodes[0];
  while (!top.shown && top.parent) top = top.parent;
  scrollSteadily(() => scrollBy(0, top.article.getBoundingClientRect().top - state.offset));
}

// An address is a comment ("c12", or "p11" by its position), a passage ("p11.0") or a part of the tree.
// `from` is the comment that the reader was at, which stays in view if it is in that part; null leaves any part.
// Passages have no ids, since a browser that finds one in the address would take the focus from it.
function show(address, from) {
  const first = firstOf(address);
  const target = first?.article ?? document.getElementById(address) ?? $(`[data-address="${CSS.escape(address)}"]`);
  let node = nodeOf(target);
  if (first) tree.part = address;
  else if (!node?.inPart || from === null) tree.part = "";
  tree.opened = ancestors(node);
  layOut();
  if (first && from?.shown) node = from;
  const passage = parts.get(target?.dataset.source)?.[0];
  mark(node);
  hold(passage?.dataset.adu ?? null);
  if (!node) return;
  if (document.activeElement !== $("#person")) (passage ?? node.article).focus({ preventScroll: true });
  scrollSteadily(() => (passage ?? node.article).scrollIntoView({ block: passage ? "center" : "start" }));
}

function visit(address, from) {
  save();
  if (hasHistory) history.pushState(null, "", `#${address}`);
  show(address, from);
  save();
}

function showAll() {
  const here = $(".here");
  visit((here && isOnScreen(here) ? here : topArticle()).id, null);
}

function isOnScreen(article) {
  const { top, bottom } = article.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// Where each key leads from a comment.
const MOVES = {
  j: (article, articles) => articles[articles.indexOf(article) + 1],
  k: (article, articles) => articles[articles.indexOf(article) - 1],
  n: (article, articles) => articles.slice(articles.indexOf(article) + 1).find((next) => nodeOf(next).depth <= Math.max(nodeOf(article).depth, 1)),
  p: (article) => nodeOf(article).parent?.article,
};
addEventListener("keydown", (event) => {
  const move = MOVES[event.key.toLowerCase()];
  if (!move || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const focused = event.target.closest("article");
  const next = focused && isOnScreen(focused) ? move(focused, shownArticles()) : topArticle();
  if (!next || next.hidden) return;
  mark(nodeOf(next));
  next.focus({ preventScroll: true });
  scrollSteadily(() => next.scrollIntoView());
});

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    visit(link.getAttribute("href").slice(1), nodeOf(link));
  } else if (event.target.matches("#part button")) {
    showAll();
  } else {
    if (event.target.matches("header button")) {
      toggleFold(nodeOf(event.target));
      layOut();
    }
    save();
  }
});
addEventListener("input", ({ target }) => {
  if (target.id === "person") return target.value ? visit(target.value) : showAll();
  if (target.id === "levels") {
    foldBelow(+target.value);
    layOut();
  }
  applyControls();
  save();
});
// Browsers limit how often a page may write to its history.
addEventListener("scroll", () => {
  clearTimeout(saving);
  saving = setTimeout(save, 200);
});

// Folds and controls belong to the page: Back within it leaves them alone, and Back to it restores them.
function arrive() {
  clearTimeout(saving);
  if (history.state) restore(history.state);
  else show(location.hash.slice(1), null);
  save();
}
addEventListener("popstate", arrive);
if (hasHistory) history.scrollRestoration = "manual";
if (history.state) {
  tree.folded = history.state.folded;
  controls.forEach((control, i) => (control[valueName(control)] = history.state.controls[i]));
}
applyControls();
arrive();
