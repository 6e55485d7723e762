"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const colours = new Map(data.colours);
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]],
};

// Plotly reads a subset of HTML, and TeX between dollar signs, in every label.
const plain = (text) => text.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const chosen = (id) => document.getElementById(id).selectedIndex;

// The least and the greatest of the values that an axis can show, on its scale.
function extent({ log }, values) {
  const shown = values.filter((v) => v !== null).map(log ? Math.log10 : Number).filter(Number.isFinite);
  return [Math.min(...shown), Math.max(...shown)];
}

function axis({ label, unit, log }, [low, high]) {
  const measured = unit && unit !== "%";
  const formats = unit === "%" ? ["~%", ".1%"] : measured && unit !== "s" ? ["~s", ".3~s"] : ["~g", ".3~r"];
  return {
    title: { text: plain(label) },
    type: log ? "log" : "linear",
    ...(log && { dtick: high - low > 2.5 ? 1 : "D2" }),
    tickformat: formats[0],
    hoverformat: formats[1],
    gridcolor: "#eee",
    zeroline: false,
    automargin: true,
  };
}

function traces(line, chart, isCurve) {
  const color = colours.get(line.scheme);
  const name = plain(line.note ? `${line.scheme} (${line.note})` : line.scheme);
  const own = { name, legendgroup: line.scheme, line: { color, width: 2 }, marker: { color } };
  if (line.note) {
    const level = isCurve && line.y.length ? line.y[0] : null;
    const across = { xaxis: "x2", x: [0, 1], y: [level, level], hoverinfo: "y+name" };
    return [{ ...own, ...across, mode: "lines", line: { color, width: 1.5, dash: "dash" } }];
  }
  const mode = chart.categories || line.x.length < 2 ? "markers" : isCurve ? "lines" : "lines+markers";
  const mean = { ...own, x: line.x, y: line.y, mode };
  if (isCurve) {
    const edge = (sign) => line.y.map((y, i) => y + sign * line.half[i]);
    const outline = { x: [...line.x, ...[...line.x].reverse()], y: [...edge(1), ...edge(-1).reverse()] };
    const band = { mode: "none", fill: "toself", fillcolor: `${color}26`, hoverinfo: "skip", showlegend: false };
    return [{ ...own, ...outline, ...band }, mean];
  }
  const [x, y, text] = [0, 1, 2].map((i) => line.floors.map((floor) => floor[i]));
  const hollow = { mode: "markers+text", textposition: "top center", textfont: { color }, showlegend: false };
  return [
    { ...mean, error_y: { array: line.half, color, thickness: 1, width: 0 } },
    { ...own, ...hollow, x, y, text, marker: { color, symbol: "circle-open" } },
  ];
}

function draw(id, chart, number) {
  const panel = chart.panels[number];
  const names = chart.categories;
  const cases = names && { tickvals: [...names.keys()], ticktext: names.map(plain) };
  const target = { type: "line", xref: "paper", x0: 0, x1: 1, y0: panel.target, y1: panel.target };
  const floors = panel.lines.flatMap((line) => line.floors.map((floor) => floor[1]));
  const [low, high] = extent(chart.y, [...panel.lines.flatMap((line) => line.y), ...floors, panel.target]);
  // The means set the range. Two seeds can give an interval that would flatten every line.
  const range = high > low && { range: [low - 0.08 * (high - low), high + 0.08 * (high - low)] };
  const layout = {
    title: { text: plain(panel.title), font: { size: 13 }, x: 0 },
    font: { family: "system-ui, sans-serif" },
    margin: { t: 32, r: 10, b: 45, l: 60 },
    xaxis: { ...axis(chart.x, extent(chart.x, panel.lines.flatMap((line) => line.x))), ...cases },
    xaxis2: { overlaying: "x", range: [0, 1], visible: false, fixedrange: true },
    yaxis: { ...axis(chart.y, [low, high]), ...range },
    shapes: panel.target === null ? [] : [{ ...target, line: { color: "#555", width: 1, dash: "dot" } }],
    showlegend: true,
    hoverlabel: { namelength: -1 },
  };
  Plotly.react(id, panel.lines.flatMap((line) => traces(line, chart, id === "curves")), layout, CONFIG);
}

function show() {
  const point = chosen("point"), ranking = chosen("ranking");
  for (const [name, number] of Object.entries({ point, ranking })) {
    for (const part of document.querySelectorAll(`[data-${name}]`)) {
      part.hidden = Number(part.dataset[name]) !== number;
    }
  }
  for (const cell of document.querySelectorAll("[data-go]")) {
    cell.setAttribute("aria-pressed", Number(cell.dataset.go) === point);
  }
  if (data.curves.length) draw("curves", data.curves[chosen("cost")], point);
  if (data.sweeps.length) {
    const sweep = data.sweeps[chosen("key")];
    draw("sweep", sweep.charts[ranking], sweep.panel_at[point]);
  }
}

document.addEventListener("change", show);
for (const cell of document.querySelectorAll("[data-go]")) {
  cell.addEventListener("click", () => {
    document.getElementById("point").selectedIndex = Number(cell.dataset.go);
    show();
  });
}
show();
