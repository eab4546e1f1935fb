// A detection's spectrum against its target and the scene's background.

const MISSING = 65535;
const INKS = {
  pixel: { stroke: "#c2410c", "stroke-width": 1.4 },
  target: { stroke: "#4c9fd8", "stroke-width": 3 },
  around: { stroke: "#3f8f5b", "stroke-width": 1.2 },
  scene: { stroke: "#a3abb5", "stroke-width": 1.2 },
};

function shape(tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return made;
}

function ticks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((n) => n * power).find((size) => (high - low) / size <= most);
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, n) => Number(((first + n) * step).toPrecision(10)));
}

function extent(values, padding) {
  const known = values.filter(Number.isFinite), low = Math.min(...known), high = Math.max(...known);
  const room = high > low ? padding * (high - low) : Math.abs(low) / 10 || 1;
  return [low - room, high + room];
}

class SpectrumPlot {
  static async load(svg, key, spectra) {
    return Object.assign(new SpectrumPlot(), spectra, { svg, key, codes: await inflate(spectra.codes, Uint16Array) });
  }

  // Row 0 is the scene's mean and row 1 its deviation; then each item and its surroundings; then targets.
  values(row) {
    const codes = this.codes.subarray(row * this.x.length, (row + 1) * this.x.length);
    return Array.from(codes, (code) => (code === MISSING ? NaN : this.low[row] + code * this.unit[row]));
  }

  // The bands between two gaps: no line is drawn across bands that were dropped.
  get runs() {
    const edges = [0, ...this.breaks, this.x.length];
    return edges.slice(1).map((end, n) => Array.from({ length: end - edges[n] }, (_, k) => edges[n] + k));
  }

  // The lines as [role, label, values], and the edges of the band behind them.
  plain(item, pixel, around, target) {
    const mean = this.values(0), deviation = this.values(1);
    const lines = [["scene", "Scene ± 1 sd", mean], ["around", "Around it", around], ["target", "Target", target], ["pixel", "Pixel", pixel]];
    return [lines, ...[-1, 1].map((sign) => mean.map((value, band) => value + sign * deviation[band]))];
  }

  // A target that covers little of a pixel shows only once the ground around it is taken away.
  difference(item, pixel, around, target) {
    const less = (values, share) => values?.map((value, band) => share * (value - around[band]));
    const zero = around.map(() => 0);
    return [[
      ["around", "Around it", zero],
      ["target", `Target at ${cellText(item, "fill")} fill`, less(target, item.values.fill)],
      ["pixel", "Pixel", less(pixel, 1)],
    ], zero, zero];
  }

  draw(item, mode) {
    const target = item.kind in this.targets ? this.values(this.targets[item.kind]) : undefined;
    const [all, below, above] = this[mode](item, this.values(2 + 2 * item.index), this.values(3 + 2 * item.index), target);
    const lines = all.filter(([, , values]) => values);
    const title = mode === "plain" ? this.yTitle : "Difference";
    const [toX, toY] = this.axes([below, above, ...lines.map(([, , values]) => values)].flat(), title);
    const points = (values, run) => run.filter((band) => Number.isFinite(values[band]))
      .map((band) => `${toX(this.x[band]).toFixed(1)},${toY(values[band]).toFixed(1)}`);
    for (const run of this.runs) {
      const outline = [...points(below, run), ...points(above, run).reverse()];
      this.svg.append(shape("polygon", { points: outline.join(" "), fill: "#8a939e", opacity: 0.18 }));
    }
    for (const [role, , values] of lines) {
      const d = this.runs.map((run) => points(values, run)).filter((run) => run.length)
        .map((run) => `M${run.join("L")}h0`).join("");
      const round = { "stroke-linejoin": "round", "stroke-linecap": "round" };
      this.svg.append(shape("path", { d, fill: "none", ...INKS[role], ...round, "data-line": role }));
    }
    this.key.replaceChildren(...lines.reverse().map(([role, label]) =>
      element("span", {}, element("i", { style: `background: ${INKS[role].stroke}` }), label)));
  }

  axes(values, yTitle) {
    const { width, height } = this.svg.getBoundingClientRect();
    const [left, right, top, bottom] = [54, Math.max(width - 16, 120), 4, height - 32];
    const [xLow, xHigh] = extent(this.x, 0.01), [yLow, yHigh] = extent(values, 0.05);
    const toX = (x) => left + ((x - xLow) / (xHigh - xLow)) * (right - left);
    const toY = (y) => bottom - ((y - yLow) / (yHigh - yLow)) * (bottom - top);
    const short = (y) => (String(y).length > 6 ? y.toExponential(1) : y);
    this.svg.replaceChildren(
      ...ticks(yLow, yHigh, 6).flatMap((y) => [
        shape("line", { x1: left, x2: right, y1: toY(y), y2: toY(y), stroke: "#eceff2" }),
        shape("text", { x: left - 5, y: toY(y) + 4, "text-anchor": "end" }, short(y))]),
      ...ticks(xLow, xHigh, (right - left) / 42).flatMap((x) => [
        shape("line", { x1: toX(x), x2: toX(x), y1: bottom, y2: bottom + 3, stroke: "#aab1ba" }),
        shape("text", { x: toX(x), y: bottom + 15, "text-anchor": "middle" }, x)]),
      shape("line", { x1: left, x2: right, y1: bottom, y2: bottom, stroke: "#aab1ba" }),
      shape("text", { x: (left + right) / 2, y: height - 3, "text-anchor": "middle" }, this.xTitle),
      shape("text", { transform: `translate(10 ${bottom / 2}) rotate(-90)`, "text-anchor": "middle" }, yTitle));
    return [toX, toY];
  }
}
