// The relations between passages: their counts, their arrows, and the panel that lists one passage's.
const MOST_ARROWS = 200;
const parts = new Map();
for (const span of all("[data-adu]")) parts.set(span.dataset.adu, [...(parts.get(span.dataset.adu) ?? []), span]);
const links = all(".link").map((chip) => ({
  chip, ...chip.dataset, type: chip.matches(".Attack") ? "Attack" : "Support",
  isGuess: chip.matches(".guess"), isLikeliest: "likeliest" in chip.dataset,
}));
const drawable = links.filter((link) => parts.has(link.source) && parts.has(link.target));
const commentOf = (name) => name.split(".")[0];
const isInner = (link) => commentOf(link.source) === commentOf(link.target);
const replies = (count) => `${count.toLocaleString("en")} ${count === 1 ? "reply" : "replies"}`;
const wordsOf = (name) => parts.get(name).map((span) => span.textContent).join("");
const addressOf = (name) => `#${nodes[commentOf(name) - 1].article.querySelector(`sup[data-source="${name}"]`).dataset.address}`;
const visible = (some) => some.filter((link) => !link.chip.hidden);
const repliers = (some) => new Set(some.map((link) => commentOf(link.source))).size;
const panel = $("#ends");
let focus = null;
let held = false;

const touching = (name) => drawable.filter((l) => !l.chip.hidden && (l.source === name || l.target === name));

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

// An arc in the margin, from the line where the source ends to the line where the target does.
function arc(link, lit) {
  const [from, to] = [link.chip, parts.get(link.target).at(-1)].map((e) => [...e.getClientRects()].at(-1));
  if (!from || !to) return "";
  const [y1, y2] = [from.top + from.height / 2, to.top + to.height / 2];
  const seen = (y) => y > 0 && y < innerHeight;
  if (Math.abs(y1 - y2) < 8 || !(lit || (seen(y1) && seen(y2)))) return "";
  const edge = link.article.getBoundingClientRect().right + 8;
  const bulge = edge + Math.min(16 + 7 * Math.sqrt(Math.abs(y1 - y2)), innerWidth * 0.1, 170);
  const opacity = lit ? 1 : focus ? 0.12 : 0.35 + 0.6 * link.confidence;
  return `<path class="${link.type}${link.isGuess ? " guess" : ""}" d="M${edge} ${y1}C${bulge} ${y1} ${bulge} ${y2} ${edge} ${y2}"
    opacity="${opacity}" stroke-width="${lit ? 2 : 0.6 + 1.6 * link.confidence}" marker-end="url(#${link.type})"/>`;
}

// Only what is on the screen is drawn, which keeps a long thread quick.
const onScreen = new Set();
function draw() {
  const lit = new Set(touching(focus).slice(0, MOST_ARROWS));
  const near = drawable.filter((l) => !l.chip.hidden && !lit.has(l) && onScreen.has(l.article));
  $("#arrows g").innerHTML = [...near.map((l) => arc(l, false)), ...[...lit].map((l) => arc(l, true))].join("");
}
const watcher = new IntersectionObserver((entries) => {
  for (const entry of entries) onScreen[entry.isIntersecting ? "add" : "delete"](entry.target);
  draw();
});
for (const link of drawable) watcher.observe((link.article = link.chip.closest("article")));

// What replies do to a passage, in words: first by their counted links, then by guesses. Either may be empty.
function tallied(type, received) {
  const sure = repliers(received.filter((link) => !link.isGuess));
  const more = repliers(received) - sure;
  const verb = `${type.toLowerCase()}ed by`;
  return [sure ? `${verb} ${replies(sure)}` : "", more ? `perhaps ${sure ? `by ${more} more` : `${verb} ${replies(more)}`}` : ""];
}
const tally = (type, received) => tallied(type, received).filter(Boolean).join(", and ");

// Rings after each passage count the replies that attack it, and those that support it.
const tallies = new Map();
for (const link of drawable.filter((l) => !isInner(l)).sort((a, b) => b.type.localeCompare(a.type))) {
  const key = `${link.type} ${link.target}`;
  if (!tallies.has(key)) tallies.set(key, { type: link.type, target: link.target, received: [] });
  tallies.get(key).received.push(link);
}
for (const entry of tallies.values()) {
  entry.rings = ["tally", "tally guess"].map((kind) => element("small", `${kind} ${entry.type}`, ""));
  for (const ring of entry.rings) ring.dataset.source = entry.target;
  const needed = entry.rings.filter((ring) => entry.received.some((link) => link.isGuess === ring.matches(".guess")));
  parts.get(entry.target).at(-1).after(...needed);
}

// The claim that most replies attack from the slider's confidence on, or else most surely.
function showContested(least) {
  const total = (some) => some.reduce((sum, link) => sum + +link.confidence, 0);
  const claims = $("#contested").dataset.claims.split(" ").map((name) => {
    const shown = visible(tallies.get(`Attack ${name}`)?.received ?? []);
    return { name, shown, passing: shown.filter((link) => +link.confidence >= least) };
  }).filter((claim) => claim.passing.length);
  const [most] = claims.sort((a, b) => repliers(b.passing) - repliers(a.passing) || total(b.passing) - total(a.passing));
  $("#contested").hidden = !most;
  if (!most) return;
  $("#contested span").textContent = tally("Attack", most.shown);
  Object.assign($("#contested a"), { href: addressOf(most.name), textContent: wordsOf(most.name) });
}

// Links within comments start from a lower confidence. Raising the slider also hides the likeliest targets.
function filter(least, inner) {
  const isRaised = least > +$("#threshold").defaultValue;
  const leastInner = isRaised ? least : Math.min(least, +$("#inner").dataset.least);
  $("#least").textContent = least;
  $("#least-inner").textContent = leastInner;
  for (const link of links) {
    const passes = isInner(link) ? inner && +link.confidence >= leastInner : +link.confidence >= least;
    link.chip.hidden = !passes && (isRaised || !link.isLikeliest);
  }
  for (const line of all(".likeliest")) line.hidden = isRaised;
  for (const { rings, type, received } of tallies.values()) {
    tallied(type, visible(received)).forEach((words, i) => Object.assign(rings[i], { textContent: words, hidden: !words }));
  }
  const [shown, total] = [visible(links).length, links.length].map((n) => n.toLocaleString("en"));
  const guessed = visible(links).filter((link) => link.isGuess).length;
  $("#count").textContent = `${shown === total ? "" : `${shown} of `}${total} relation${links.length === 1 ? "" : "s"}`;
  if (guessed) $("#count").append(` (${guessed.toLocaleString("en")} guessed)`);
  showContested(least);
  light(focus);
}

// One row for each comment at the other end of some links, with its passages. `end` says which end that is.
function rowsOf(some, end) {
  const rows = new Map();
  for (const link of some.sort((a, b) => b.confidence - a.confidence)) {
    const [name, number] = [link[end], commentOf(link[end])];
    if (!rows.has(number)) {
      const { article } = nodes[number - 1];
      const row = element("a", "", "");
      row.href = addressOf(name);
      row.append(element("b", "", `${number} ${article.querySelector(".author").textContent}`));
      rows.set(number, row);
    }
    const words = element("bdi", "", wordsOf(name));
    words.append(element("small", "soft", ` ${(+link.confidence).toFixed(2)}${link.isGuess ? ", a guess" : ""}`));
    rows.get(number).append(words);
  }
  return [...rows.values()];
}

function lists(related, type) {
  const received = related.filter((link) => link.type === type && link.target === focus);
  const fromReplies = received.filter((link) => !isInner(link));
  const counts = tally(type, fromReplies);
  return [
    [counts.charAt(0).toUpperCase() + counts.slice(1), rowsOf(fromReplies, "source")],
    [`${type}ed within its comment`, rowsOf(received.filter(isInner), "source")],
    [`${type}s`, rowsOf(related.filter((link) => link.type === type && link.source === focus), "target")],
  ].flatMap(([heading, rows]) => (rows.length ? [element("h3", type, heading), ...rows] : []));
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
  panel.replaceChildren(...["Attack", "Support"].flatMap((type) => lists(related, type)));
  panel.hidden = !related.length;
  draw();
}

// A held passage has the panel right behind it, where the Tab key goes next. Null lets go.
function hold(name) {
  held = parts.has(name);
  panel.classList.toggle("held", held);
  let last = parts.get(name)?.at(-1);
  while (last?.nextSibling?.matches?.(".tally, .link")) last = last.nextSibling;
  if (held) last.after(panel);
  else document.body.append(panel);
  light(name);
}

function pointedAt(event) {
  const found = event.target.closest("[data-adu], .link, .tally")?.dataset;
  return found?.adu ?? found?.source ?? null;
}

function choose(event) {
  if (event.target.closest("#ends, a, button, summary")) return;
  hold(held && pointedAt(event) === focus ? null : pointedAt(event));
}

for (const type of ["mousemove", "focusin"]) {
  $("main").addEventListener(type, (event) => held || pointedAt(event) === focus || light(pointedAt(event)));
}
$("main").onclick = choose;
onkeydown = (event) => {
  if (event.key === "Escape") {
    if (panel.contains(event.target)) parts.get(focus)[0].focus();
    hold(null);
  } else if (["Enter", " "].includes(event.key) && event.target.matches("[data-adu]")) {
    event.preventDefault();
    choose(event);
  }
};
onscroll = onresize = () => requestAnimationFrame(draw);
addEventListener("toggle", draw, true);
