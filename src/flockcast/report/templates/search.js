// Search through the names and words of every series, total and group.

const MAX_MATCHES = 30;
const SEARCHED = ["total", "series", "group"];
const search = document.getElementById("search");
const matches = document.getElementById("matches");

// An entry's words, such as "store 12 · Group 3", which a search looks through beside its name.
function describe({ columns }, row) {
  const words = columns.filter(({ order, opens, cells }) => !order && opens !== "series" && cells[row] && cells[row] !== UNKNOWN);
  return words.map(({ label, cells }) => `${label} ${cells[row]}`).join(" · ");
}

function find(query) {
  const found = [];
  const terms = query.split(/\s+/);
  for (const kind of SEARCHED.filter((each) => each in data.catalogues)) {
    const catalogue = data.catalogues[kind];
    catalogue.index ??= catalogue.names.map((name, row) => [titleOf(kind, name).toLowerCase(), describe(catalogue, row).toLowerCase()]);
    catalogue.index.forEach(([title, words], row) => {
      if (!terms.every((term) => title.includes(term) || words.includes(term))) return;
      // A key's value alone, such as "CA_1", finds its total ahead of the series named after it.
      const value = kind === "total" && title.endsWith(` ${query}`);
      const ranks = [title === query, value, title.startsWith(query), title.includes(query), `${words} `.includes(`${query} `), true];
      found.push({ kind, row, name: catalogue.names[row], rank: ranks.indexOf(true) });
    });
  }
  return found.sort((a, b) => a.rank - b.rank || alphabetical(a.name, b.name));
}

function showMatches() {
  const query = search.value.trim().toLowerCase();
  matches.hidden = !query;
  if (!query) return;
  const found = find(query);
  const links = found.slice(0, MAX_MATCHES).map(({ kind, name, row }) => {
    const anchor = link(kind, name, titleOf(kind, name));
    anchor.append(element("small", "", kind === "total" && data.catalogues.series ? "The total, and its series" : describe(data.catalogues[kind], row)));
    return anchor;
  });
  matches.replaceChildren(...links);
  if (!found.length) {
    matches.append(element("p", "", ["Nothing matches.", ...(data.catalogues.series?.omissions ?? [])].join(" ")));
  } else if (found.length > MAX_MATCHES) {
    matches.append(element("p", "", `${grouped(found.length)} match. Keep typing to narrow them down.`));
  }
}

function startSearch() {
  search.oninput = search.onclick = showMatches;
  search.parentElement.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const chosen = event.key === "Enter" && event.target === search;
    if (matches.hidden && (step || chosen)) showMatches();
    const stops = [search, ...(matches.hidden ? [] : matches.querySelectorAll("a"))];
    if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
    else if (chosen) stops[1]?.click();
    else if (event.key === "Escape") matches.hidden = true;
    else return;
    event.preventDefault();
  };
  addEventListener("click", ({ target }) => {
    // The focus comes back to the box, not to a hidden link, when the dialog closes.
    if (matches.contains(target)) search.focus({ preventScroll: true });
    if (target !== search) matches.hidden = true;
  });
  if (document.activeElement === search) showMatches();
}
