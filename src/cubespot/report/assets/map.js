// A canvas that looks at part of the scene, and the map, which is one that the reader can move.

const ROOMY_MARK = 14, CROWDED_MARK = 3, MOST_ZOOM = 48, MOST_NUMBERS = 40;

class Viewport {
  constructor(canvas, shape) {
    Object.assign(this, { canvas, rows: shape[0], cols: shape[1], x: 0, y: 0, scale: 1, mark: ROOMY_MARK });
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }

  look(x, y, scale) {
    Object.assign(this, { x, y, scale });
  }

  // Centre a box, magnified so that it keeps some surroundings.
  frame([left, top, right, bottom], leastPixels) {
    const scale = Math.min(
      this.width / Math.max(2.5 * (right - left), leastPixels),
      this.height / Math.max(2.5 * (bottom - top), leastPixels));
    this.look((left + right) / 2, (top + bottom) / 2, scale);
  }

  toScreen(x, y) {
    return [(x - this.x) * this.scale + this.width / 2, (y - this.y) * this.scale + this.height / 2];
  }

  toScene(x, y) {
    return [(x - this.width / 2) / this.scale + this.x, (y - this.height / 2) / this.scale + this.y];
  }

  // Clear the canvas and let `paint(context, scale)` draw in scene pixels.
  draw(paint) {
    const ratio = window.devicePixelRatio || 1;
    Object.assign(this.canvas, { width: this.width * ratio, height: this.height * ratio });
    const context = this.canvas.getContext("2d");
    this.corner = this.toScreen(0, 0);
    context.scale(ratio, ratio);
    context.save();
    context.translate(...this.corner);
    context.scale(this.scale, this.scale);
    context.rect(0, 0, this.cols, this.rows);
    context.clip();
    paint(context, this.scale);
    context.restore();
    return context;
  }

  // The screen rectangle around an item, as last drawn; never too small to see or to click.
  around({ box }, least = this.mark) {
    const [left, top, right, bottom] = box.map((edge, n) => edge * this.scale + this.corner[n % 2]);
    const gap = least < ROOMY_MARK ? 2 : 6;
    const width = Math.max(right - left + gap, least), height = Math.max(bottom - top + gap, least);
    return [(left + right - width) / 2, (top + bottom - height) / 2, width, height];
  }

  outline(context, item, colour, weight = 1.5, least = this.mark) {
    context.setLineDash(item.saved ? [] : [4, 3]);
    for (const [style, width] of [["#000b", weight + least / 7], [colour, weight]]) {
      Object.assign(context, { strokeStyle: style, lineWidth: width }).strokeRect(...this.around(item, least));
    }
    context.setLineDash([]);
  }
}

class SceneMap extends Viewport {
  constructor(canvas, layers, state, { onPick, onHover }) {
    super(canvas, layers.data.shape);
    Object.assign(this, { layers, state, onPick, onHover, pointers: new Map(), whole: true });
    canvas.addEventListener("pointerdown", (event) => this.press(event));
    canvas.addEventListener("pointermove", (event) => this.move(event));
    canvas.addEventListener("pointerup", (event) => this.release(event));
    canvas.addEventListener("pointercancel", (event) => this.pointers.delete(event.pointerId));
    canvas.addEventListener("pointerleave", () => onHover(null));
    canvas.addEventListener("keydown", (event) => this.key(event));
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoom(Math.exp(-pixels / 400), event.offsetX, event.offsetY);
    }, { passive: false });
    new ResizeObserver(() => (this.whole ? this.fit() : this.render())).observe(canvas);
    this.fit();
  }

  get wholeScale() {
    return Math.max(Math.min((this.width - 16) / this.cols, (this.height - 16) / this.rows), 1e-6);
  }

  fit() {
    this.look(this.cols / 2, this.rows / 2, this.wholeScale);
    this.whole = true;
    this.render();
  }

  show(item) {
    const before = this.whole ? 0 : this.scale;
    this.frame(item.box, 50);
    if (this.scale <= this.wholeScale && !before) return this.fit();
    this.scale = Math.max(this.scale, before);
    this.pan(0, 0);
  }

  zoom(factor, x = this.width / 2, y = this.height / 2) {
    const [sceneX, sceneY] = this.toScene(x, y);
    this.scale = Math.max(Math.min(this.scale * factor, MOST_ZOOM), this.wholeScale);
    const [nowX, nowY] = this.toScreen(sceneX, sceneY);
    this.pan(x - nowX, y - nowY);
  }

  pan(right, down) {
    this.x = Math.min(Math.max(this.x - right / this.scale, 0), this.cols);
    this.y = Math.min(Math.max(this.y - down / this.scale, 0), this.rows);
    this.whole = false;
    this.render();
  }

  press(event) {
    this.canvas.setPointerCapture(event.pointerId);
    this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    this.travel = 0;
  }

  move({ pointerId, offsetX: x, offsetY: y }) {
    const [col, row] = this.toScene(x, y).map(Math.floor);
    this.onHover(row >= 0 && row < this.rows && col >= 0 && col < this.cols ? [row, col] : null);
    if (!this.pointers.has(pointerId)) return;
    const [lastX, lastY] = this.pointers.get(pointerId);
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    this.pointers.set(pointerId, [x, y]);
    this.travel += Math.hypot(x - lastX, y - lastY);
    if (!other) return this.pan(x - lastX, y - lastY);
    const apart = (fromX, fromY) => Math.hypot(fromX - other[0], fromY - other[1]) || 1;
    this.zoom(apart(x, y) / apart(lastX, lastY), ...other);
  }

  release({ pointerId, offsetX: x, offsetY: y }) {
    if (!this.pointers.delete(pointerId) || this.travel > 4) return;
    const hits = this.state.shown.map((item) => [item, ...this.around(item, ROOMY_MARK)])
      .filter(([, left, top, width, height]) => x >= left && x <= left + width && y >= top && y <= top + height)
      .map(([item, left, top, width, height]) => [item, Math.hypot(left + width / 2 - x, top + height / 2 - y)]);
    if (hits.length) this.onPick(hits.sort((a, b) => a[1] - b[1])[0][0]);
  }

  key(event) {
    const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
    const factor = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key];
    if (event.ctrlKey || event.metaKey || !(step || factor)) return;
    event.preventDefault();
    if (step) this.pan(...step);
    else this.zoom(factor);
  }

  render() {
    const { view, shown, chosen } = this.state;
    const context = this.draw((target, scale) => this.layers.draw(target, scale, this.state));
    if (view === "scene") return;
    const marked = view === "detections" ? shown : shown.filter((item) => item === chosen);
    // Marks shrink where so many of them would hide the scene.
    const room = Math.sqrt((this.rows * this.cols) / marked.length) * this.scale;
    this.mark = Math.min(Math.max(room / 4, CROWDED_MARK), ROOMY_MARK);
    for (const item of marked) this.outline(context, item, item.colour);
    if (chosen) this.outline(context, chosen, "white", 2.5, ROOMY_MARK);
    this.number(context, chosen ? [chosen, ...marked] : marked);
  }

  // Ranks go above the boxes, best first, wherever there is room.
  number(context, items) {
    Object.assign(context, { font: "600 12px system-ui, sans-serif", lineWidth: 3, strokeStyle: "#000d", lineJoin: "round" });
    const taken = [], { width, height } = this;
    for (const item of items) {
      const [x, top] = this.around(item, item === this.state.chosen ? ROOMY_MARK : this.mark);
      const y = top < 16 && top > -20 ? top + 28 : top - 5;
      if (taken.length >= MOST_NUMBERS * (this.mark / ROOMY_MARK) ** 2) return;
      if (x < -20 || x > width || y < 0 || y > height) continue;
      if (taken.some(([otherX, otherY]) => Math.abs(x - otherX) < 22 && Math.abs(y - otherY) < 13)) continue;
      taken.push([x, y]);
      context.fillStyle = item === this.state.chosen ? "white" : item.colour;
      context.strokeText(item.values.rank, x, y);
      context.fillText(item.values.rank, x, y);
    }
  }
}
