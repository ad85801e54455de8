// The dialog that shows one entry. The page's address says which, so Back and reloading both work.

const MAX_LINES = 30;
const dialog = document.getElementById("detail");

const legendOf = (name) => document.getElementById(`legend-${name}`).content.cloneNode(true);
const titled = (title, ...parts) => element("div", "part", title && element("h3", "", title), ...parts);

function plotOf(chart) {
  if (chart.traces.every(({ visible }) => visible === false)) return undefined;
  const plot = Object.assign(element("div", "plot"), { chart, role: "img", ariaLabel: chart.title });
  return chart.traces.some(({ y }) => y.some((value) => value !== null)) ? plot : element("p", "omitted", "No values to draw.");
}

// An entry's charts, each as its picture and its numbers.
function chartParts(kind, row) {
  return data.catalogues[kind].charts.map(async ({ title, caption }, number) => {
    const chart = await entryChart(kind, row, number);
    if (!chart) return [element("p", "omitted", `This page had no room for “${title}” here.`)];
    const tables = periodTables(chart);
    if (number && !tables.some(Boolean)) return [];
    const words = caption && element("p", "caption", caption);
    return [titled(number && title, words, legendOf(`${kind}-${number}`), plotOf(chart)), ...tables];
  });
}

function standardized(y) {
  const known = y.filter((value) => value !== null);
  const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
  const spread = Math.hypot(...known.map((value) => value - mean)) / Math.sqrt(known.length) || 1;
  return y.map((value) => (value === null ? null : (value - mean) / spread));
}

// A group's members as lines, with its exemplar and the series that the reader came from on top.
async function memberLines(group, members, from) {
  const exemplars = data.catalogues.group.columns.find(({ opens }) => opens === "series");
  const marks = { Exemplar: rowOf("series", exemplars?.cells[group]), "Where you came from": from };
  const others = members.filter((row) => !Object.values(marks).includes(row));
  const wanted = [...others.slice(0, MAX_LINES).map((row) => ["Other members", row]), ...Object.entries(marks)];
  const charts = await Promise.all(wanted.map(([, row]) => (row === undefined ? row : entryChart("series", row))));
  const traces = wanted.flatMap(([role, row], at) => {
    const actual = charts[at]?.traces.find(({ meta }) => meta.column === "Actual");
    if (!actual) return [];
    const meta = role in marks && { meta: { column: data.catalogues.series.names[row] + (role === "Exemplar" ? " (exemplar)" : "") } };
    const { x, places } = actual;
    return { type: "scatter", mode: "lines", name: role, line: data.memberLines[role], x, places, y: standardized(actual.y), decimals: 1, ...meta };
  });
  if (!traces.length) return undefined;
  const { layout, ...chart } = charts.find(Boolean);
  const axes = { xaxis: { ...layout.xaxis, range: undefined }, yaxis: { showticklabels: false, showgrid: false } };
  const legend = legendOf("members");
  for (const key of legend.querySelectorAll("span")) {
    const role = key.textContent;
    if (!traces.some(({ name }) => name === role)) key.remove();
    else if (role in marks) key.append(`: ${data.catalogues.series.names[marks[role]]}`);
    else if (others.length > MAX_LINES) key.append(` (${MAX_LINES} of ${grouped(others.length)})`);
  }
  const caption = element("p", "caption", "Each series is scaled to its own average and spread.");
  return titled("", caption, legend, plotOf({ ...chart, title: "The group’s members", traces, layout: axes }));
}

function facts(kind, row, name) {
  const known = data.catalogues[kind].columns.filter(({ cells }) => cells[row] && cells[row] !== UNKNOWN);
  const fact = (column) => {
    const value = link(column.opens, targetOf(column, row), column.cells[row], kind === "series" && name);
    return element("div", "", element("dt", "", column.label), element("dd", "", value));
  };
  return known.length && element("dl", "", ...known.map(fact));
}

// The rows of the page's tables that speak of an entry, less the columns that only name it.
function mentions(kind, name) {
  return data.tables.flatMap(({ columns, inViews }) => {
    const rows = inViews && columns.find(({ opens }) => opens).opens === kind ? rowsLinking(columns, kind, name) : [];
    const telling = columns.filter((c) => c.opens !== kind || rows.some((row) => targetOf(c, row) !== name));
    return rows.length ? titled(inViews, sortableTable(telling, { rows, foldedAt: 10 })) : [];
  });
}

function memberTable(kind, rows, marked) {
  const { names, columns } = data.catalogues.series;
  const shown = columns.filter(({ opens }) => opens !== "series" && opens !== kind);
  const table = sortableTable([{ label: "Series", cells: names, opens: "series" }, ...shown], { rows, foldedAt: 10, marked });
  table.className = "members";
  return titled(kind === "group" ? "Members" : "Its series", table);
}

async function view(kind, name, from) {
  const row = rowOf(kind, name);
  const members = kind === "series" ? [] : rowsLinking(data.catalogues.series?.columns ?? [], kind, name);
  const marked = members.find((member) => member === rowOf("series", from));
  const lines = kind === "group" && (await memberLines(row, members, marked));
  const [[picture, ...numbers] = [], ...further] = lines ? [[lines]] : await Promise.all(chartParts(kind, row));
  const listed = members.length && memberTable(kind, members, marked);
  const byPeriod = numbers[0] ? [titled("By period", ...numbers)] : numbers;
  return [picture, facts(kind, row, name), ...mentions(kind, name), listed, ...byPeriod, ...further.map((parts) => element("div", "further", ...parts))];
}

function addressed() {
  const address = new URLSearchParams(location.hash.slice(1));
  const kind = Object.keys(data.catalogues).find((each) => rowOf(each, address.get(each)) !== undefined);
  return kind && [kind, address.get(kind), address.get("from")];
}

async function followAddress() {
  const [hash, entry] = [location.hash, addressed()];
  tooltip.hidden = true;
  if (!entry) return dialog.close();
  const parts = await view(...entry);
  if (hash !== location.hash) return; // the reader has moved on
  const body = document.getElementById("detail-body");
  body.querySelectorAll(".plot").forEach((plot) => plot.drawing?.then(Plotly.purge));
  body.replaceChildren(...parts.filter(Boolean));
  document.getElementById("detail-kind").textContent = entry[0];
  document.getElementById("detail-title").textContent = titleOf(...entry);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("form button").focus();
  dialog.scrollTop = 0;
  body.querySelectorAll(".plot").forEach(draw);
}

function startViews() {
  addEventListener("hashchange", followAddress);
  // Leave the address before the dialog shuts, so that the next link finds it changed.
  const leave = () => {
    history.pushState(null, "", location.href.split("#")[0]);
    followAddress();
  };
  dialog.oncancel = dialog.querySelector("form").onsubmit = leave;
  dialog.addEventListener("click", ({ target }) => target === dialog && leave());
  return followAddress();
}
