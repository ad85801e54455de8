// Search, and the dialog that opens a series, a group or a pair.

const MAX_MATCHES = 30;
const MAX_MEMBERS = 1000;
const dialog = document.getElementById("detail");
const search = document.getElementById("search");
const matches = document.getElementById("matches");
const known = (text) => text && text !== "–";
const titleOf = (kind, name) => (kind === "group" ? `Group ${name}` : name);

// A button that opens an entry, or plain text if the page does not hold that entry.
function link(kind, name, text = name) {
  if (!data.catalogues[kind]?.rows.has(name)) return text;
  const button = element("button", "link", text);
  button.onclick = () => openEntry(kind, name);
  return button;
}

function memberTable(group) {
  const series = data.catalogues.series;
  const groups = series.columns.find((column) => column.opens === "group").cells;
  const rows = [...groups.keys()].filter((row) => groups[row] === group);
  const columns = series.columns.filter((column) => !column.opens);
  const head = (label, numeric) => element("th", numeric ? "number" : "", element("span", "", label));
  const cell = (column, row) => {
    const made = element("td", column.numeric ? "number" : "words", column.cells[row]);
    made.dataset.order = column.cells[row].replace("−", "-").replaceAll(",", "");
    return made;
  };
  const line = (row) =>
    element("tr", "", element("td", "words", link("series", series.names[row])), ...columns.map((c) => cell(c, row)));
  const table = element(
    "table",
    "",
    element("thead", "", element("tr", "", head("Series"), ...columns.map((c) => head(c.label, c.numeric)))),
    element("tbody", "", ...rows.slice(0, MAX_MEMBERS).map(line)),
  );
  table.dataset.foldedAt = 15;
  const title = rows.length > MAX_MEMBERS ? `The first ${MAX_MEMBERS.toLocaleString("en")} members` : "Members";
  const members = element("div", "", element("h3", "", title), element("div", "scroll", table));
  makeSortable(table);
  return members;
}

function openEntry(kind, name) {
  const catalogue = data.catalogues[kind];
  const row = catalogue.rows.get(name);
  const body = document.getElementById("detail-body");
  body.querySelectorAll(".plot").forEach((plot) => plot.drawing?.then(Plotly.purge));
  body.replaceChildren();
  document.getElementById("detail-kind").textContent = kind;
  document.getElementById("detail-title").textContent = titleOf(kind, name);
  if (row < catalogue.charted) {
    const plot = element("div", "plot");
    Object.assign(plot.dataset, { of: kind, name });
    body.append(document.getElementById(`legend-${kind}`).content.cloneNode(true), plot);
  } else {
    body.append(element("p", "omitted", `No chart here. ${catalogue.omissions.join(" ")}`));
  }
  const facts = catalogue.columns.flatMap(({ label, cells, opens }) =>
    known(cells[row]) ? [element("div", "", element("dt", "", label), element("dd", "", link(opens, cells[row])))] : [],
  );
  body.append(element("dl", "", ...facts));
  if (kind === "group") body.append(memberTable(name));
  matches.hidden = true;
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  body.querySelectorAll(".plot").forEach(draw);
}

// An entry's words, such as "store 12 · Group 3", which a search looks through beside its name.
function describe(catalogue, row) {
  const words = catalogue.columns.filter((c) => !c.numeric && c.opens !== "series" && known(c.cells[row]));
  return words.map(({ label, cells }) => `${label} ${cells[row]}`).join(" · ");
}

function find(query) {
  const found = [];
  const terms = query.split(/\s+/);
  for (const kind of ["series", "group"]) {
    const catalogue = data.catalogues[kind];
    if (!catalogue) continue;
    catalogue.index ??= catalogue.names.map((name, row) => [
      titleOf(kind, name).toLowerCase(),
      describe(catalogue, row).toLowerCase(),
    ]);
    catalogue.index.forEach(([title, words], row) => {
      const anywhere = terms.every((term) => title.includes(term) || words.includes(term));
      if (!anywhere) return;
      const ranks = [title === query, title.startsWith(query), title.includes(query)];
      ranks.push(`${words} `.includes(`${query} `), true);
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
  const buttons = found.slice(0, MAX_MATCHES).map(({ kind, name, row }) => {
    const button = link(kind, name, titleOf(kind, name));
    button.append(element("small", "", describe(data.catalogues[kind], row)));
    return button;
  });
  matches.replaceChildren(...buttons);
  if (!found.length) {
    matches.append(element("p", "", ["Nothing matches.", ...data.catalogues.series.omissions].join(" ")));
  } else if (found.length > MAX_MATCHES) {
    matches.append(element("p", "", `${found.length.toLocaleString("en")} match. Keep typing to narrow them down.`));
  }
}

search.oninput = search.onfocus = showMatches;
search.parentElement.onkeydown = (event) => {
  const stops = [search, ...matches.querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
  else if (event.key === "Enter" && event.target === search && search.value.trim()) stops[1]?.click();
  else if (event.key === "Escape") matches.hidden = true;
  else return;
  event.preventDefault();
};
addEventListener("click", (event) => {
  if (!search.parentElement.contains(event.target)) matches.hidden = true;
  if (event.target === dialog) dialog.close();
});
// Closing hands the focus back to the search box, which would list its matches again.
dialog.onclose = () => (matches.hidden = true);

for (const span of document.querySelectorAll("[data-opens]")) {
  span.replaceWith(link(span.dataset.opens, span.dataset.name ?? span.textContent, span.textContent));
}
