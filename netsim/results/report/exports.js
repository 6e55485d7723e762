// Files for a paper or a spreadsheet, of what the page shows.

function save(name, text) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  URL.revokeObjectURL(link.href);
}

function csv(rows) {
  // A spreadsheet would run a name such as "=1+1" as a formula.
  const quoted = (text) => `"${text.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
  return rows.map((row) => `${row.map((cell) => (typeof cell === "string" ? quoted(cell) : cell))}\n`).join("");
}

function latex(headings, rows) {
  const line = (cells) => `${cells.map((cell) => [...cell].map((sign) => data.latex[sign] ?? sign).join("")).join(" & ")} \\\\`;
  const start = `\\begin{tabular}{l${"r".repeat(headings.length - 1)}}`;
  return [start, "\\toprule", line(headings), "\\midrule", ...rows.map(line), "\\bottomrule", "\\end{tabular}", ""].join("\n");
}

// Hidden schemes are left out of the legend too.
async function chartSvg({ traces, layout }, width) {
  const figure = { data: traces.filter((trace) => trace.visible !== "legendonly"), layout };
  const url = await Plotly.toImage(figure, { format: "svg", width, height: layout.height });
  return decodeURIComponent(url.slice(url.indexOf(",") + 1));
}

// The winner map is laid out by the browser, so its boxes and lines of text are copied from there.
function mapSvg(map, caption) {
  const origin = map.getBoundingClientRect(), [width, height] = [map.scrollWidth, map.scrollHeight + 22];
  const shape = (tag, attributes, ...content) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...content);
    return made;
  };
  const svg = shape("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": "sans-serif", "text-anchor": "middle" });
  map.style.cssText += "color-scheme: light; color: black";
  for (const part of map.querySelectorAll("button, span, .row-name, .column-name")) {
    const box = part.getBoundingClientRect(), style = getComputedStyle(part), [x, y] = [box.x - origin.x, box.y - origin.y];
    svg.append(shape("rect", { x, y, width: box.width, height: box.height, fill: style.backgroundColor.startsWith("rgba") ? "none" : style.backgroundColor }));
    const type = { fill: style.color, "font-size": style.fontSize, "font-weight": style.fontWeight };
    if (!part.children.length) svg.append(shape("text", { x: x + box.width / 2, y: y + box.height / 2 + 4, ...type }, part.textContent));
  }
  map.style.colorScheme = map.style.color = "";
  svg.append(shape("text", { x: width / 2, y: height - 6, "font-size": 13 }, caption));
  return new XMLSerializer().serializeToString(svg);
}
