// Sorting, and folding long tables and galleries. Without a script, everything simply shows.

// Text only ever enters the page through here, as text.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Show the first few children of `list`, with a button after `anchor` for the rest.
// Returns the function that folds them again after they have moved.
function fold(list, limit, anchor) {
  const total = list.children.length;
  if (total <= limit + 2) return () => {};
  const button = element("button", "more");
  const onPaper = element("p", "omitted folded", `The first ${limit} of ${total}. The rest are on screen.`);
  let open = false;
  const apply = () => {
    [...list.children].forEach((child, row) => (child.hidden = !open && row >= limit));
    button.textContent = open ? "Show fewer" : `Show all ${total.toLocaleString("en")}`;
    onPaper.classList.toggle("folded", !open);
  };
  button.onclick = () => {
    open = !open;
    apply();
    if (!open) button.scrollIntoView({ block: "nearest" });
  };
  onPaper.hidden = true;
  anchor.after(button, onPaper);
  apply();
  return apply;
}

const alphabetical = new Intl.Collator("en", { numeric: true }).compare;

function makeSortable(table) {
  const body = table.tBodies[0];
  const refold = fold(body, Number(table.dataset.foldedAt), table.parentElement);
  const heads = [...table.tHead.rows[0].cells];
  heads.forEach((head, column) => {
    const button = element("button", "", head.firstChild.textContent);
    button.title = "Sort by this column";
    head.firstChild.replaceWith(button);
    const numeric = head.classList.contains("number");
    const key = (row) => (numeric ? parseFloat(row.cells[column].dataset.order) : row.cells[column].textContent);
    head.onclick = () => {
      const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
      heads.forEach((other) => other.removeAttribute("aria-sort"));
      head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      // Unknown numbers go last, whichever way the rest run.
      const compare = numeric
        ? (a, b) => isNaN(a) - isNaN(b) || sign * (a - b) || 0
        : (a, b) => sign * alphabetical(a, b);
      body.append(...[...body.rows].sort((a, b) => compare(key(a), key(b))));
      refold();
    };
  });
}

document.querySelectorAll("main table").forEach(makeSortable);
document.querySelectorAll(".cards").forEach((cards) => fold(cards, Number(cards.dataset.foldedAt), cards));
