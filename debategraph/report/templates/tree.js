// The reply tree: its order, and which branches are folded. Nothing recurses, since threads run deep.
const nodes = all("article").map((article) => ({
  article, button: article.querySelector("button"), children: [], size: 0,
  number: +article.dataset.number, depth: +article.dataset.depth, score: +article.dataset.score,
  contest: +(article.dataset.stance === "disagree"),
}));
for (const node of [...nodes].reverse()) {
  node.button.dataset.replies = node.size;
  node.button.style.visibility = node.size ? "" : "hidden";
  node.button.onclick = () => { setFolded(node, !node.folded); hideFolded(); };
  node.parent = nodes[node.article.dataset.parent - 1];
  if (!node.parent) continue;
  node.parent.children.push(node);
  node.parent.size += node.size + 1;
  node.parent.contest += node.contest;
}
const arranged = { order: "number", levels: Infinity };

function setFolded(node, folded) {
  node.folded = folded;
  node.button.ariaExpanded = !folded;
}

function hideFolded() {
  for (const { article, parent } of nodes.slice(1)) article.hidden = parent.folded || parent.article.hidden;
  draw();
}

// Siblings are ordered by what their whole branches hold; a reply stays under its parent.
function arrange(order, levels) {
  if (order !== arranged.order) {
    const [sign, stack, sorted] = [order === "number" ? -1 : 1, [nodes[0]], new DocumentFragment()];
    while (stack.length) {
      const node = stack.pop();
      sorted.append(node.article);
      for (const child of node.children.sort((a, b) => sign * (a[order] - b[order]) || b.number - a.number)) stack.push(child);
    }
    $("#comments").append(sorted);
  }
  if (levels !== arranged.levels) {
    for (const node of nodes) setFolded(node, node.depth >= levels);
    hideFolded();
  }
  Object.assign(arranged, { order, levels });
}

function reveal(element) {
  const article = element?.closest("article");
  if (!article?.hidden) return;
  for (let node = nodes[article.dataset.number - 1].parent; node; node = node.parent) setFolded(node, false);
  hideFolded();
}

// Scrolled to by hand, since a link inside a notebook's frame would load the notebook's own address.
addEventListener("click", (event) => {
  const target = document.getElementById(event.target.closest("a[href^='#']")?.getAttribute("href").slice(1));
  reveal(target);
  if (!target || location.protocol !== "about:") return;
  event.preventDefault();
  target.scrollIntoView();
});
