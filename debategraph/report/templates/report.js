const tip = document.querySelector("#tip");

function describe({ target }) {
  const point = target.closest?.("[data-text]");
  tip.hidden = !point;
  if (!point) return;
  [tip.firstChild.textContent, tip.lastChild.textContent] = [point.dataset.who, point.dataset.text];
  const { left, top, bottom } = point.getBoundingClientRect();
  tip.style.left = `${Math.max(Math.min(left, innerWidth - 400), 0)}px`;
  tip.style.top = `${bottom + tip.offsetHeight + 8 < innerHeight ? bottom + 8 : top - tip.offsetHeight - 8}px`;
}
for (const type of ["mouseover", "focusin"]) addEventListener(type, describe);

// A plot is one stop for the Tab key, and the arrow keys go through its points.
for (const plot of document.querySelectorAll("svg")) {
  const points = [...plot.querySelectorAll("a")];
  points.forEach((point, i) => (point.tabIndex = i ? -1 : 0));
  plot.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    const next = points.at((points.indexOf(event.target) + step) % points.length);
    [event.target.tabIndex, next.tabIndex] = [-1, 0];
    next.focus();
  };
}
