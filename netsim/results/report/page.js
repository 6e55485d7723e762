// Shows the state, and turns clicks into changes of it.

const CHARTS = {
  curves: (state) => lineChart("curves", data.curves[state.cost], state.at, state),
  sweep: (state) => lineChart("sweep", data.sweeps[state.key].charts[state.rank], data.sweeps[state.key].panelAt[state.at], state),
  pareto: paretoChart,
  latencies: (state) => lineChart("latencies", data.latencies, state.at, state),
  times: timeChart,
  network: networkChart,
};
const LEAST_SHARE = 0.2;
const charts = Object.keys(CHARTS).filter($);
// By chart: the ranges that the reader has zoomed to. They last until its point or axes change.
const zooms = new Map();
// By chart: what it shows, so that a change redraws only the charts that it bears on.
const drawings = new Map();

function element(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

function fill(id, headings, rows) {
  const line = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, ...[cell].flat())));
  $(id).replaceChildren(...(rows.length ? [line("th", headings), ...rows.map((row) => line("td", row))] : []));
}

// The point's rows from the best on, and the columns with the ranked one first.
function standings(state) {
  const { table, columns, order } = data.rankings[state.rank], rows = data.tables[table][state.at];
  return { columns, headings: ["scheme", ...columns.map((name) => data.headings[name])], rows: order[state.at].map((i) => rows[i]) };
}

function showTables(state) {
  const point = data.points[state.at], { columns, headings, rows } = standings(state);
  const noted = (text, ...notes) => [text, ...notes.filter(Boolean).map((note) => element("small", note))];
  $("point-title").textContent = point.title ? `At ${point.title}` : "The comparison";
  $("sentence").textContent = data.rankings[state.rank].sentences[state.at];
  fill("table", headings, rows.map((row) => {
    const swatch = Object.assign(element("span"), { className: "swatch", style: `background: ${colourOf(row.scheme, state)}` });
    const name = [swatch, ...noted(row.scheme, row.configuration, row.tuned && `tuned: ${row.tuned}`, row.broken)];
    return [name, ...columns.map((column) => noted(...row.cells[column]))];
  }));
  fill("own-settings", ["at this point", ""], point.settings);
  if ($("remedies")) {
    const leading = (bar) => bar.causes.filter((row, i) => i === 0 || row.time_s >= LEAST_SHARE * bar.time_s);
    const bars = data.times[state.phase].points[state.at].filter((bar) => !state.hidden.has(bar.scheme));
    fill("remedies", ["scheme", "held up by", "where", "change"], bars.flatMap((bar) =>
      leading(bar).map((row, i) => [i ? "" : bar.scheme, `${row.cause}, ${readable(row.time_s, "s")}`, row.where, row.keys]),
    ));
  }
  if ($("network")) {
    $("network").parentElement.hidden = point.network === null;
    $("network-note").textContent = data.networks[point.network]?.note;
  }
}

function figure(id, state, width) {
  const made = CHARTS[id](state), { xaxis, yaxis, height } = made.layout;
  const view = JSON.stringify([state.at, xaxis.title, yaxis.title]);
  if (zooms.get(id)?.view !== view) zooms.set(id, { view });
  for (const [axis, side, length] of [[xaxis, "xaxis", width - 70], [yaxis, "yaxis", 1.5 * height]]) {
    axis.range = [...(zooms.get(id)[side] ?? axis.range)];
    if (axis.type === "log") Object.assign(axis, logTicks(axis.range, length));
  }
  // A finger must be able to scroll the page.
  made.layout.dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  return made;
}

async function draw(id, state) {
  const plot = $(id), isNew = !plot.on, width = plot.clientWidth;
  if (plot.parentElement.hidden) return;
  const { traces, layout } = figure(id, state, width);
  document.querySelector(`[data-reset="${id}"]`).hidden = Object.keys(zooms.get(id)).length < 2;
  const content = JSON.stringify([traces, layout, width]);
  if (drawings.get(id) === content) return;
  drawings.set(id, content);
  const drawn = Plotly.react(plot, traces, { ...layout, width }, { displayModeBar: false, doubleClick: false, showTips: false });
  if (isNew) {
    plot.on("plotly_legendclick", ({ data: traces, curveNumber }) => {
      const scheme = traces[curveNumber].meta?.scheme, { hidden } = readState();
      if (scheme !== undefined) go({ hide: [...(hidden.delete(scheme) ? hidden : hidden.add(scheme))] });
      return false;
    });
    plot.on("plotly_relayout", (changes) => {
      const sides = ["xaxis", "yaxis"].filter((side) => `${side}.range[0]` in changes);
      for (const side of sides) zooms.get(id)[side] = [0, 1].map((end) => changes[`${side}.range[${end}]`]);
      if (sides.length) draw(id, readState());
    });
    plot.on("plotly_doubleclick", () => resetZoom(id));
  }
  await drawn;
}

function resetZoom(id) {
  zooms.delete(id);
  draw(id, readState());
}

function showText(state) {
  document.documentElement.dataset.theme = state.theme;
  for (const part of document.querySelectorAll("[data-rank]")) part.hidden = part.dataset.rank !== state.rank;
  for (const cell of document.querySelectorAll("[data-rank]:not([hidden]) [data-go]")) {
    const at = Number(cell.dataset.go);
    cell.setAttribute("aria-pressed", at === state.at);
    cell.title = `${data.points[at].title}: ${data.rankings[state.rank].sentences[at]}`;
  }
  showTables(state);
}

async function show() {
  const state = readState(), shown = location.hash;
  showText(state);
  await Promise.all(charts.map((id) => draw(id, state)));
  document.body.dataset.shown = shown;
}

function onClick(selector, act) {
  for (const button of document.querySelectorAll(selector)) button.addEventListener("click", () => act(button, readState()));
}

showText(readState());
document.head.append(element("script", await unpacked("plotly")));

addEventListener("hashchange", show);
prefersDark.addEventListener("change", show);
document.addEventListener("change", ({ target }) => go({ [target.id]: target.value, ...(target.id === "rank" && { cost: [] }) }));
onClick("[data-go]", (cell) => go({ point: data.points[cell.dataset.go].title }));
onClick("[data-reset]", ({ dataset }) => resetZoom(dataset.reset));
onClick("[data-csv]", ({ dataset }, state) => save(`${dataset.csv}.csv`, csv(CHARTS[dataset.csv](state).rows)));
onClick("[data-svg]", async ({ dataset }, state) => save(`${dataset.svg}.svg`, await chartSvg(figure(dataset.svg, { ...state, isDark: false }, 700), 700)));
onClick("[data-map]", (button) => {
  const map = button.parentElement.nextElementSibling.firstElementChild;
  save("winners.svg", mapSvg(map, map.dataset.across));
});
onClick("#table-latex", (_, state) => {
  const { columns, headings, rows } = standings(state);
  const name = (row) => (row.configuration ? `${row.scheme} (${row.configuration})` : row.scheme);
  save("table.tex", latex(headings, rows.map((row) => [name(row), ...columns.map((column) => row.cells[column].join(" ").trim())])));
});
onClick("#table-csv", (_, state) => {
  const { columns, rows } = standings(state);
  const headings = ["scheme", "configuration", ...columns.flatMap((name) => [name, `${name}_low`, `${name}_high`])];
  save("table.csv", csv([headings, ...rows.map((row) => [row.scheme, row.configuration, ...columns.flatMap((name) => row.numbers[name])])]));
});
onClick("#summary-csv", () => save("summary.csv", data.summary));
onClick("#save-scenario", (button) => save(button.textContent, $("scenario").textContent));
// This also makes the first drawing.
let widthPx;
new ResizeObserver(() => {
  if (widthPx !== document.body.clientWidth) requestAnimationFrame(show);
  widthPx = document.body.clientWidth;
}).observe(document.body);
