// The contents list whichever sections the report has.
for (const heading of document.querySelectorAll("h2")) {
  heading.id ||= heading.textContent.toLowerCase().match(/\w+/g).join("-");
  const link = Object.assign(document.createElement("a"), { href: `#${heading.id}`, textContent: heading.textContent });
  document.querySelector("#contents").append(link);
}

const tip = document.querySelector("#tip");
const FINGER = 30; // how many pixels a tap may miss its point by
let touching = false;

function describe(point) {
  tip.hidden = !point;
  document.querySelector(".described")?.classList.remove("described");
  if (!point) return;
  point.classList.add("described");
  const [who, text, link] = tip.children;
  [who.textContent, text.textContent, link.href] = [point.dataset.who, point.dataset.text, point.getAttribute("href")];
  tip.classList.toggle("touched", touching);
  const { left, top, bottom } = point.getBoundingClientRect();
  const fitsBelow = bottom + tip.offsetHeight + 8 < innerHeight;
  tip.style.left = `${Math.max(Math.min(left, document.body.clientWidth - tip.offsetWidth - 8), 8)}px`;
  tip.style.top = `${scrollY + (fitsBelow ? bottom + 8 : top - tip.offsetHeight - 8)}px`;
}

const shownPoints = (plot) => [...plot.querySelectorAll("a")].filter((point) => !point.closest(".path:not(.followed)"));

function nearestPoint({ target, clientX, clientY }) {
  let [nearest, least] = [null, FINGER];
  for (const point of target.closest("svg") ? shownPoints(target.closest("svg")) : []) {
    const { x, y, width, height } = point.getBoundingClientRect();
    const distance = Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY);
    if (distance < least) [nearest, least] = [point, distance];
  }
  return nearest;
}

addEventListener("pointerover", (event) => (touching = event.pointerType === "touch"));
addEventListener("keydown", () => (touching = false));
for (const type of ["pointerover", "focusin"]) {
  addEventListener(type, ({ target }) => touching || describe(target.closest?.("[data-text]")));
}
// A finger cannot point without tapping, so a tap shows the tip, and the tip leads to the thread.
addEventListener("click", (event) => {
  if (!touching || !event.detail || tip.contains(event.target)) return;
  if (event.target.closest("svg")) event.preventDefault();
  describe(nearestPoint(event));
});

// A map of the participants shows the path of the one who is chosen or clicked.
for (const map of document.querySelectorAll(".people")) {
  const choice = map.querySelector("select");
  choice.onchange = () => map.querySelectorAll(".path").forEach((path, i) => path.classList.toggle("followed", choice.value === `${i}`));
  map.querySelector("svg").onclick = (event) => {
    const person = event.target.closest("[data-person]");
    if (!person) return;
    event.preventDefault();
    choice.value = person.dataset.person;
    choice.onchange();
  };
}

// A plot is one stop for the Tab key, and the arrow keys go through its points.
for (const plot of document.querySelectorAll("svg")) {
  plot.querySelectorAll("a").forEach((point, i) => (point.tabIndex = i ? -1 : 0));
  plot.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    const points = shownPoints(plot);
    const next = points.at((points.indexOf(event.target) + step) % points.length);
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
}
