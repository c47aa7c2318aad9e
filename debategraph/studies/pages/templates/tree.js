// The reply tree: its order, its folds, and which part of it is shown. Nothing recurses, since threads run deep.
const ALWAYS_INDENTED = 3; // below this level, only a fork indents
const MOST_INDENTS = 10;
const nodes = all("article").map((article) => ({
  article, button: article.querySelector("button"), children: [], size: 0,
  number: +article.dataset.number, depth: +article.dataset.depth, score: +article.dataset.score,
  contest: +(article.dataset.stance === "disagree"),
}));
for (const node of [...nodes].reverse()) {
  node.button.dataset.replies = node.size;
  node.button.style.visibility = node.size ? "" : "hidden";
  node.parent = nodes[node.article.dataset.parent - 1];
  if (!node.parent) continue;
  node.parent.children.push(node);
  node.parent.size += node.size + 1;
  node.parent.contest += node.contest;
}
const nodeOf = (element) => nodes[element?.closest("article")?.dataset.number - 1];

// `folded` are the reader's folds, and `opened` those that give way for now, to show where a link led.
// `part` is empty, or like "exchange-12" or "person-3".
const tree = { order: "number", part: "", folded: new Set(), opened: new Set() };
const isFolded = (node) => tree.folded.has(node.number) && !tree.opened.has(node.number);

function ancestors(node) {
  const numbers = new Set();
  for (let above = node?.parent; above; above = above.parent) numbers.add(above.number);
  return numbers;
}

function toggleFold(node) {
  tree.folded[isFolded(node) ? "delete" : "add"](node.number);
  tree.opened.delete(node.number);
}

function foldBelow(level) {
  tree.folded = new Set(nodes.filter((node) => node.size && node.depth >= level).map((node) => node.number));
  tree.opened.clear();
}

// The line that leads to `root` stands at the margin, and its replies are indented from there.
function placeBranch(root) {
  const above = ancestors(root);
  for (const node of nodes) {
    const { parent, number } = node;
    const onLine = node === root || above.has(number);
    const replyToRoot = !onLine && number > root.number && number <= root.number + root.size;
    const steps = replyToRoot && (node.depth - root.depth <= ALWAYS_INDENTED || parent.children.length > 1);
    node.inPart = onLine || replyToRoot;
    node.shown = node.inPart && (!parent || (parent.shown && !isFolded(parent)));
    node.indent = replyToRoot ? parent.indent + steps : 0;
    node.continues = Boolean(parent) && !steps;
    node.context = false;
  }
}

// A person's comments, each under the one that it answers.
function placePerson(person) {
  const isOwn = (node) => node.article.dataset.person === person;
  for (const node of nodes) {
    node.context = !isOwn(node) && node.children.some(isOwn);
    node.shown = node.inPart = isOwn(node) || node.context;
    node.indent = +(isOwn(node) && Boolean(node.parent));
    node.continues = false;
  }
}

// The comment that an address such as "exchange-12" is about, or the first one of "person-3".
function firstOf(part) {
  const [kind, number] = part.split("-");
  if (kind === "exchange") return nodes[number - 1];
  if (kind === "person" && number > 0) return nodes.find((node) => node.article.dataset.person === part);
}

function layOut() {
  const [first, byPerson] = [firstOf(tree.part), tree.part.startsWith("person")];
  if (byPerson) placePerson(tree.part);
  else placeBranch(first ?? nodes[0]);
  for (const node of nodes) {
    node.article.hidden = !node.shown;
    node.article.style.setProperty("--depth", Math.min(node.indent, MOST_INDENTS));
    for (const name of ["continues", "context"]) node.article.classList.toggle(name, node[name]);
    node.button.ariaExpanded = byPerson || !isFolded(node);
  }
  $("#comments").classList.toggle("by-person", byPerson);
  $("#person").value = byPerson ? tree.part : "";
  $("#part").hidden = !first;
  const count = nodes.filter((node) => node.inPart && !node.context).length;
  const what = byPerson ? `By ${first.article.querySelector(".author").textContent}` : `The exchange through no. ${first?.number}`;
  $("#part span").textContent = first ? `${what}: ${count.toLocaleString("en")} comment${count === 1 ? "" : "s"}` : "";
  draw();
}

// Siblings are ordered by what their whole branches hold; a reply stays under its parent.
function arrange(order) {
  if (order === tree.order) return;
  const [sign, stack, sorted] = [order === "number" ? -1 : 1, [nodes[0]], new DocumentFragment()];
  while (stack.length) {
    const node = stack.pop();
    sorted.append(node.article);
    for (const child of node.children.sort((a, b) => sign * (a[order] - b[order]) || b.number - a.number)) stack.push(child);
  }
  $("#comments").append(sorted);
  tree.order = order;
}
