// Each chart as Plotly's `traces` and `layout`, and the `rows` of its CSV file.

const colours = new Map(data.colours);
const PREFIXES = ["p", "n", "µ", "m", "", "k", "M", "G", "T", "P"];

// Plotly reads a subset of HTML, and TeX between dollar signs, in every label.
const plain = (text) => text.replace(/[&<>$]/g, (sign) => `&#${sign.charCodeAt(0)};`);
const inks = ({ isDark }) =>
  isDark ? { text: "#e6e8eb", grid: "#343941", paper: "#16181c" } : { text: "#1c1e21", grid: "#eceef0", paper: "#ffffff" };

function colourOf(scheme, { isDark }, opacity = 1) {
  const parts = colours.get(scheme).match(/\w\w/g).map((part) => parseInt(part, 16));
  return `rgba(${parts.map((part) => (isDark ? Math.round(0.75 * part + 64) : part))},${opacity})`;
}

function readable(value, unit) {
  if (value === null) return "-";
  if (unit === "%") return `${(100 * value).toFixed(1)}%`;
  const rounded = Number(value.toPrecision(3));
  if (!unit || unit === "dB") return `${rounded} ${unit ?? ""}`.trim();
  if (unit === "s" && rounded >= 1000) return value >= 3600 ? `${readable(value / 3600)} h` : `${readable(value / 60)} min`;
  const power = rounded && Math.min(Math.max(Math.floor(Math.log10(Math.abs(rounded)) / 3), -4), 5);
  return `${readable(rounded / 1000 ** power)} ${PREFIXES[power + 4]}${unit}`;
}

const hover = (texts) => ({ hovertext: texts.map((lines) => lines.map(plain).join("<br>")), hoverinfo: "text" });
const told = (quantity, value) => `${quantity.name}: ${readable(value, quantity.unit)}`;

// The least and the greatest of the values that an axis can show, on its scale, and some room.
function extent({ log }, values, room) {
  const shown = values.filter((v) => v !== null).map(log ? Math.log10 : Number).filter(Number.isFinite);
  if (!shown.length) return [0, 1];
  const [low, high] = [Math.min(...shown), Math.max(...shown)];
  const margin = room * (high - low) || (log ? 0.5 : 0.1 * Math.abs(high) || 0.5);
  return [low - margin, high + margin];
}

function axis({ label, unit, log }, range, state) {
  const isBrief = unit === "s" && (log ? 10 ** range[1] : range[1]) < 0.1;
  return {
    title: { text: plain(isBrief ? label.replace(/ \(s\)$/, "") : label), standoff: 8 },
    type: log ? "log" : "linear",
    range,
    tickformat: unit === "%" ? "~%" : isBrief || (unit && !["s", "dB"].includes(unit)) ? "~s" : "~g",
    ticksuffix: isBrief ? "s" : "",
    gridcolor: inks(state).grid,
    zeroline: false,
    automargin: true,
  };
}

// Round ticks on a logarithmic axis, at any zoom. Within a decade Plotly's own are even, and serve.
function logTicks([low, high], lengthPx) {
  const decades = high - low, room = lengthPx / 55;
  if (decades < 0.9) return {};
  return { dtick: decades < 2 || (decades < 3 && 3 * decades < room) ? "D2" : Math.ceil(decades / room) };
}

function frame(state, layout) {
  const { text, paper } = inks(state);
  return {
    height: 400,
    font: { family: "system-ui, sans-serif", color: text },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    margin: { t: 10, r: 10, b: 45, l: 55 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "normal", itemdoubleclick: false },
    showlegend: true,
    hovermode: "closest",
    ...layout,
  };
}

const ofScheme = (scheme, state) => ({ meta: { scheme }, visible: state.hidden.has(scheme) ? "legendonly" : true });

function guide(side, at, text, state, isLog) {
  const [own, other] = side === "x" ? "xy" : "yx";
  const line = { color: inks(state).text, width: 1, dash: "dot" };
  const shape = { type: "line", [`${other}ref`]: "paper", [`${other}0`]: 0, [`${other}1`]: 1, [`${own}0`]: at, [`${own}1`]: at, line };
  const place = { [`${other}ref`]: "paper", [other]: 0, [own]: isLog ? Math.log10(at) : at, xanchor: "left", yanchor: "bottom" };
  return { shapes: [shape], annotations: [{ ...place, text, showarrow: false, font: { size: 11 } }] };
}

function lineTraces(line, chart, panel, kind, state) {
  const color = colourOf(line.scheme, state);
  const name = plain(line.note ? `${line.scheme} (${line.note})` : line.scheme);
  const own = { ...ofScheme(line.scheme, state), name, line: { color, width: 2 }, marker: { color } };
  const more = { ...own, showlegend: false };
  const xText = (x) => (chart.categories ? `${chart.x.name}: ${chart.categories[Math.round(x)]}` : told(chart.x, x));
  if (line.isLevel) {
    const y = Array(11).fill(kind === "curves" ? (line.y[0] ?? null) : null);
    const across = { xaxis: "x2", x: y.map((_, i) => i / 10), y, ...hover(y.map((y) => [line.scheme, told(chart.y, y)])) };
    return [{ ...own, ...across, mode: "lines", line: { color, width: 1.5, dash: "dash" } }];
  }
  const span = (i) => {
    const [low, high] = [line.low[i], line.high[i]].map((end) => (end === null ? "∞" : readable(end, chart.y.unit)));
    return line.low[i] === null || low === high ? "" : ` (${low} to ${high})`;
  };
  const mode = chart.categories || line.x.length < 2 ? "markers" : kind === "sweep" ? "lines+markers" : "lines";
  const texts = line.x.map((x, i) => [line.scheme, xText(x), told(chart.y, line.y[i]) + span(i)]);
  const middle = { ...own, x: line.x, y: line.y, mode, ...hover(texts) };
  if (kind === "latencies") return [{ ...middle, line: { ...own.line, shape: "hv" } }];
  if (kind === "curves") {
    const ends = (side) => line[side].map((end, i) => end ?? line.y[i]);
    const outline = { x: [...line.x, ...line.x.toReversed()], y: [...ends("high"), ...ends("low").reverse()] };
    const band = { mode: "none", fill: "toself", fillcolor: colourOf(line.scheme, state, 0.15), hoverinfo: "skip" };
    const marker = { color, symbol: "diamond", size: 11, line: { color: inks(state).paper, width: 1 } };
    const text = [line.scheme, `${chart.x.name} to target: ${readable(line.reached, chart.x.unit)}`];
    const reached = { ...more, x: [line.reached], y: [panel.target], mode: "markers", marker, zorder: 1, ...hover([text]) };
    return [{ ...more, ...outline, ...band }, middle, ...(line.reached === null ? [] : [reached])];
  }
  const [x, y, text] = [0, 1, 2].map((i) => line.floors.map((floor) => floor[i]));
  const floors = x.map((x, i) => [line.scheme, xText(x), `${told(chart.y, y[i])} or more`, `${text[i]} seeds reached it`]);
  const hollow = { mode: "markers+text", textposition: "top center", textfont: { color }, marker: { color, symbol: "circle-open" } };
  // An interval without an upper end runs off the chart.
  const array = line.y.map((y, i) => (line.low[i] === null ? 0 : (line.high[i] ?? 1e6 * y) - y));
  const arrayminus = line.y.map((y, i) => y - (line.low[i] ?? y));
  return [
    { ...middle, error_y: { array, arrayminus, color, thickness: 1, width: 0 } },
    { ...more, ...hollow, x, y, text, ...hover(floors) },
  ];
}

function lineChart(kind, chart, number, state) {
  const panel = chart.panels[number], names = chart.categories;
  const lines = panel.lines.filter((line) => !state.hidden.has(line.scheme));
  const xs = lines.flatMap((line) => (line.isLevel && kind === "curves" ? [] : [...line.x, line.reached]));
  // The lines set the range. Two seeds can give an interval that would flatten them all.
  const ys = lines.flatMap((line) => [...line.y, ...line.floors.map((floor) => floor[1])]);
  const cases = names && { tickvals: [...names.keys()], ticktext: names.map(plain), range: [-0.5, names.length - 0.5] };
  const layout = {
    xaxis: { ...axis(chart.x, extent(chart.x, [...xs, panel.deadline], 0.04), state), ...cases },
    xaxis2: { overlaying: "x", range: [0, 1], visible: false, fixedrange: true },
    yaxis: axis(chart.y, extent(chart.y, [...ys, panel.target], 0.08), state),
    ...(panel.target !== null && guide("y", panel.target, "target", state, chart.y.log)),
    ...(panel.deadline !== null && guide("x", panel.deadline, `deadline, ${readable(panel.deadline, "s")}`, state, chart.x.log)),
  };
  if (kind === "sweep" && panel.title) layout.xaxis.title.text += `<br>with ${plain(panel.title)}`;
  const rows = lines.flatMap((line) =>
    line.x.map((x, i) => [line.scheme, names ? names[Math.round(x)] : x, line.y[i], line.low[i], line.high[i]]),
  );
  return {
    traces: panel.lines.flatMap((line) => lineTraces(line, chart, panel, kind, state)),
    layout: frame(state, layout),
    rows: [["scheme", chart.x.label, chart.y.label, "low", "high"], ...rows],
  };
}

function paretoChart(state) {
  const chart = data.fronts[state.front], marks = chart.panels[state.at];
  const shown = marks.filter((mark) => !state.hidden.has(mark.scheme));
  const values = (marks) => ({ x: marks.map((mark) => mark.x), y: marks.map((mark) => mark.y) });
  const traces = [...new Set(marks.map((mark) => mark.scheme))].map((scheme) => {
    const own = marks.filter((mark) => mark.scheme === scheme);
    const symbol = own.map((mark) => (mark.onFront ? "circle" : "circle-open"));
    const texts = own.map((mark) => [`${scheme} ${mark.configuration}`, told(chart.x, mark.x), told(chart.y, mark.y)]);
    const marker = { color: colourOf(scheme, state), size: 10, symbol, line: { width: 1.5, color: colourOf(scheme, state) } };
    return { ...ofScheme(scheme, state), name: plain(scheme), mode: "markers", marker, ...values(own), ...hover(texts) };
  });
  const front = values(marks.filter((mark) => mark.onFront).sort((a, b) => a.x - b.x));
  const line = { color: "#888", width: 1, shape: "hv" }, { x, y } = values(shown);
  const positive = x.filter((x) => x > 0), log = positive.length === x.length && Math.max(...x) > 10 * Math.min(...x);
  return {
    traces: [{ ...front, mode: "lines", line, showlegend: false, hoverinfo: "skip" }, ...traces],
    layout: frame(state, {
      xaxis: axis({ ...chart.x, log }, extent({ log }, x, 0.06), state),
      yaxis: axis(chart.y, extent(chart.y, y, 0.08), state),
    }),
    rows: [
      ["scheme", "configuration", chart.x.label, chart.y.label, "on the front"],
      ...shown.map((mark) => [mark.scheme, mark.configuration, mark.x, mark.y, mark.onFront]),
    ],
  };
}

function timeChart(state) {
  const { label, points } = data.times[state.phase];
  const bars = points[state.at].filter((bar) => !state.hidden.has(bar.scheme));
  const seconds = (bar, cause) => bar.causes.reduce((sum, row) => sum + (row.cause === cause ? row.time_s : 0), 0);
  const causes = data.causes.filter(([cause]) => bars.some((bar) => seconds(bar, cause) >= 0.002 * bar.time_s));
  const y = [...bars.keys()], totals = bars.map((bar) => bar.time_s);
  const traces = causes.map(([cause, color]) => {
    const x = bars.map((bar) => seconds(bar, cause));
    const texts = bars.map((bar, i) => [bar.scheme, `${cause}: ${readable(x[i], "s")} (${readable(x[i] / bar.time_s, "%")})`]);
    return { type: "bar", orientation: "h", name: cause, x, y, marker: { color }, ...hover(texts) };
  });
  const annotations = bars.map((bar, y) => ({ x: bar.time_s, y, text: readable(bar.time_s, "s"), xanchor: "left", showarrow: false }));
  const ticktext = bars.map((bar) => plain(bar.scheme) + (bar.missed ? "<br><i>missed the target</i>" : ""));
  return {
    traces,
    layout: frame(state, {
      height: 130 + 38 * bars.length,
      barmode: "stack",
      annotations,
      xaxis: axis({ label, unit: "s" }, [0, 1.25 * Math.max(...totals, 0) || 1], state),
      yaxis: { tickvals: y, ticktext, ticklabelstandoff: 6, range: [bars.length - 0.5, -0.5], automargin: true, fixedrange: true, showgrid: false, zeroline: false },
    }),
    rows: [
      ["scheme", "cause", "time (s)", "where", "keys"],
      ...bars.flatMap((bar) => bar.causes.map((row) => [bar.scheme, row.cause, row.time_s, row.where, row.keys])),
    ],
  };
}
