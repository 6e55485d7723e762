// The picture of the network, each link coloured by the quality of its weaker direction.

const SHADES = ["#d1495b", "#e07b39", "#d9a521", "#9db33a", "#4fae68", "#1f9e89", "#2a82a8"];
const ROLES = { hub: "square", "hosts the hub": "square", relay: "diamond", data: "circle" };
const MOST_LABELS = 40;

function networkChart(state) {
  const { nodes, links, isPlaced } = data.networks[data.points[state.at].network];
  const { label, unit, log, column, range } = data.quality, { text, paper, grid } = inks(state);
  const pairs = [...Map.groupBy(links, (link) => [link.src, link.dst].sort().join()).values()].map((both) => {
    const known = both.map((link) => link[column]).filter((value) => value !== null);
    const ends = [nodes[both[0].src], nodes[both[0].dst]];
    return { both, ends, quality: known.length ? (log ? Math.log10 : Number)(Math.min(...known)) : null };
  });
  const [low, high] = extent({ log }, range, 0.02);
  const shade = ({ quality }) => (quality === null ? "#888" : SHADES[Math.round(((SHADES.length - 1) * (quality - low)) / (high - low))]);
  const lines = [...Map.groupBy(pairs, shade)].map(([color, pairs]) => {
    const along = (side) => pairs.flatMap(({ ends }) => [ends[0][side], ends[1][side], null]);
    return { x: along("x"), y: along("y"), mode: "lines", line: { color, width: links.length > 200 ? 1 : 3 }, hoverinfo: "skip" };
  });

  const facts = (link) => [readable(link.capacity_bps, "bit/s"), readable(link.latency_s, "s"), ...(link.snr_db === null ? [] : [`SNR ${readable(link.snr_db, "dB")}`])];
  const texts = pairs.map(({ both }) => both.map((link) => `${nodes[link.src].name} → ${nodes[link.dst].name}: ${facts(link).join(", ")}`));
  const middle = (side) => pairs.map(({ ends }) => (ends[0][side] + ends[1][side]) / 2);
  const [least, most] = range.map(log ? Math.log10 : Number);
  const tickvals = range.length ? [...new Set([least, (least + most) / 2, most])] : [];
  const ticktext = tickvals.map((value) => readable(log ? 10 ** value : value, unit));
  const colorbar = { title: { text: label, side: "top" }, orientation: "h", thickness: 10, len: 0.7, outlinewidth: 0, tickvals, ticktext };
  const scale = { cmin: low, cmax: high, colorscale: SHADES.map((color, i) => [i / (SHADES.length - 1), color]), colorbar };
  const marker = { size: links.length > 200 ? 2 : 7, color: pairs.map((pair) => pair.quality), ...scale };
  const middles = { x: middle("x"), y: middle("y"), mode: "markers", marker, ...hover(texts) };

  const isFew = nodes.length <= MOST_LABELS, [x, y] = ["x", "y"].map((side) => nodes.map((node) => node[side]));
  const dots = {
    x,
    y,
    mode: isFew ? "markers+text" : "markers",
    text: nodes.map((node) => plain(node.name)),
    marker: { size: isFew ? 28 : 6, symbol: nodes.map((node) => ROLES[node.role]), color: nodes.map((node) => (ROLES[node.role] === "square" ? grid : paper)), line: { color: text, width: 1 } },
    textfont: { size: 11 },
    cliponaxis: false,
    ...hover(nodes.map((node) => [`${node.name} (${node.role})`])),
  };
  const side = (name, values) => ({ ...axis({ label: `${name} (m)` }, extent({}, values, 0.12), state), visible: isPlaced });
  const columns = ["capacity_bps", "latency_s", "snr_db"];
  return {
    traces: [...lines, middles, dots],
    layout: frame(state, {
      height: 460,
      showlegend: false,
      margin: { t: 10, r: 10, b: 10, l: 10 },
      xaxis: { ...side("x", x), constrain: "domain" },
      yaxis: { ...side("y", y), scaleanchor: "x" },
    }),
    rows: [["src", "dst", ...columns], ...links.map((link) => [nodes[link.src].name, nodes[link.dst].name, ...columns.map((name) => link[name])])],
  };
}
