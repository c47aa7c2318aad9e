const $ = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const parts = new Map();
for (const span of all("[data-adu]")) parts.set(span.dataset.adu, [...(parts.get(span.dataset.adu) ?? []), span]);
const links = all(".link")
  .map((chip) => ({ chip, ...chip.dataset, type: chip.classList[1] }))
  .filter((link) => parts.has(link.source) && parts.has(link.target));
const isInner = (link) => link.source.split(".")[0] === link.target.split(".")[0];
const MOST_ARROWS = 200;
let focus = null;
let held = false;

const touching = (name) => links.filter((l) => !l.chip.hidden && (l.source === name || l.target === name));

// An arc in the margin, from the line where the source ends to the line where the target does.
function arc(link, lit) {
  const [from, to] = [link.chip, parts.get(link.target).at(-1)].map((e) => [...e.getClientRects()].at(-1));
  if (!from || !to) return "";
  const [y1, y2] = [from.top + from.height / 2, to.top + to.height / 2];
  const seen = (y) => y > 0 && y < innerHeight;
  if (Math.abs(y1 - y2) < 8 || !(lit || (seen(y1) && seen(y2)))) return "";
  const edge = link.chip.closest("article").getBoundingClientRect().right + 8;
  const bulge = edge + Math.min(16 + 9 * Math.sqrt(Math.abs(y1 - y2)), innerWidth * 0.2, 230);
  const opacity = lit ? 1 : focus ? 0.12 : 0.35 + 0.6 * link.confidence;
  return `<path class="${link.type}" d="M${edge} ${y1}C${bulge} ${y1} ${bulge} ${y2} ${edge} ${y2}"
    opacity="${opacity}" stroke-width="${lit ? 2 : 0.6 + 1.6 * link.confidence}" marker-end="url(#${link.type})"/>`;
}

// Only what is on the screen is drawn, which keeps a long thread quick.
const onScreen = new Set();
function draw() {
  const lit = new Set(touching(focus).slice(0, MOST_ARROWS));
  const near = links.filter((l) => !l.chip.hidden && !lit.has(l) && onScreen.has(l.article));
  $("#arrows g").innerHTML = [...near.map((l) => arc(l, false)), ...[...lit].map((l) => arc(l, true))].join("");
}
const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) onScreen[entry.isIntersecting ? "add" : "delete"](entry.target);
  draw();
});
for (const link of links) watcher.observe((link.article = link.chip.closest("article")));

function otherEnd(link) {
  const outgoing = link.source === focus;
  const name = outgoing ? link.target : link.source;
  const [row, verb] = [document.createElement("div"), document.createElement("b")];
  verb.className = link.type;
  verb.textContent = `${link.type.toLowerCase()}${outgoing ? "s" : "ed by"} ${name} (${(+link.confidence).toFixed(2)}) `;
  row.append(verb, parts.get(name).map((span) => span.textContent).join(""));
  row.onclick = () => parts.get(name)[0].scrollIntoView({ block: "center" });
  return row;
}

function light(name) {
  focus = name;
  for (const span of all(".lit")) span.classList.remove("lit");
  const related = touching(name);
  const ends = [...related.flatMap((l) => [[l.source, l.type], [l.target, l.type]]), [name, "ink"]];
  for (const [end, colour] of ends) {
    for (const span of parts.get(end) ?? []) {
      span.classList.add("lit");
      span.style.outlineColor = `var(--${colour})`;
    }
  }
  $("#ends").replaceChildren(...related.slice(0, MOST_ARROWS).map(otherEnd));
  $("#ends").hidden = !related.length;
  $("#ends").style.pointerEvents = held ? "auto" : "none";
  draw();
}

function pointedAt(event) {
  const found = event.target.closest("[data-adu], .link")?.dataset;
  return found?.adu ?? found?.source ?? null;
}

function fold(button) {
  button.ariaExpanded = button.ariaExpanded === "false";
  let foldedAt = Infinity;
  for (const article of all("article")) {
    article.hidden = +article.dataset.depth > foldedAt;
    if (!article.hidden) foldedAt = article.querySelector("button").ariaExpanded === "false" ? +article.dataset.depth : Infinity;
  }
}

$("main").onmouseover = (event) => held || pointedAt(event) === focus || light(pointedAt(event));
$("main").onclick = (event) => {
  if (event.target.matches("button")) fold(event.target);
  held = pointedAt(event) !== null && !(held && pointedAt(event) === focus);
  light(pointedAt(event));
};
$("nav").oninput = () => {
  const [least, inner] = [+$("#threshold").value, $("#inner").checked];
  $("output").textContent = least;
  for (const link of links) link.chip.hidden = +link.confidence < least || (!inner && isInner(link));
  document.body.classList.toggle("attention", Boolean($("#attention")?.checked));
  light(focus);
};
onscroll = onresize = () => requestAnimationFrame(draw);
