"use strict";
// Charts are drawn as they near the screen, redrawn when their width changes, and all drawn for print.

const data = JSON.parse(document.getElementById("page-data").textContent);
for (const catalogue of Object.values(data.catalogues)) {
  catalogue.rows = new Map(catalogue.names.map((name, row) => [name, row]));
}

// One row of a packed float32 table, or a plain array as it is.
function unpack(values, row) {
  if (!values?.packed) return values;
  values.numbers ??= new Float32Array(Uint8Array.from(atob(values.packed), (c) => c.charCodeAt(0)).buffer);
  const numbers = values.numbers.subarray(row * values.width, (row + 1) * values.width);
  return Array.from(numbers, (x) => (Number.isFinite(x) ? Number(x.toPrecision(7)) : null));
}

function draw(plot) {
  const width = plot.clientWidth;
  if (!width || plot.drawnWidth === width) return;
  plot.drawnWidth = width;
  const catalogue = data.catalogues[plot.dataset.of];
  const chart = catalogue ? catalogue.chart : data.charts[plot.dataset.chart];
  const row = catalogue?.rows.get(plot.dataset.name);
  // Plotly writes into what it is given, and many plots share one chart.
  const traces = chart.traces.map((trace) => structuredClone({ ...trace, y: unpack(trace.y, row) }));
  const layout = {
    margin: { l: 4, r: 12, t: 8, b: 4 },
    xaxis: {},
    yaxis: {},
    ...structuredClone(chart.layout),
    template: data.template,
    showlegend: false,
    width,
    height: plot.clientHeight,
  };
  // A finger on a chart scrolls the page. Only the large chart in the dialog zooms.
  const zooms = plot.closest("dialog") && matchMedia("(pointer: fine)").matches;
  layout.xaxis.fixedrange = !zooms;
  layout.yaxis.fixedrange = true;
  if (!zooms) layout.dragmode = false;
  if (plot.closest(".cards")) {
    layout.font = { size: 10.5 };
    Object.assign(layout.xaxis, { nticks: 4, tickangle: 0, title: {} });
    Object.assign(layout.yaxis, { nticks: 4, title: {} });
  }
  plot.drawing = Plotly.newPlot(plot, traces, layout, { displayModeBar: false, showTips: false });
}

const plots = document.querySelectorAll("main .plot");
const nearScreen = new Set();
const approach = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) {
      if (isIntersecting) {
        nearScreen.add(target);
        draw(target);
      } else {
        nearScreen.delete(target);
      }
    }
  },
  { rootMargin: "300px" },
);
plots.forEach((plot) => approach.observe(plot));

const redraw = () => [...nearScreen, ...document.querySelectorAll("dialog .plot")].forEach(draw);
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(redraw, 100);
});
addEventListener("beforeprint", () => {
  document.documentElement.classList.add("printing");
  plots.forEach(draw);
});
addEventListener("afterprint", () => {
  document.documentElement.classList.remove("printing");
  redraw();
});
