// The pictures of the scene, drawn in scene pixels onto any canvas.

async function inflate(text, Type = Uint8Array) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Type(await new Response(stream).arrayBuffer());
}

function loadImage(url) {
  return new Promise((resolve, reject) => {
    const image = Object.assign(new Image(), { onerror: reject, src: url });
    image.onload = () => resolve(image);
  });
}

function rgb(hex) {
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

// A grid of levels. Zoomed out, each screen pixel shows its best cell, so none can vanish.
class Grid {
  constructor({ shape, step }, levels, kinds) {
    this.sizes = [{ rows: shape[0], cols: shape[1], step, levels, kinds }];
    this.canvas = document.createElement("canvas");
  }

  fitting(scale) {
    for (let depth = 0; ; depth++) {
      const fine = this.sizes[depth];
      if (fine.step * scale >= 1 || fine.levels.length === 1) return fine;
      this.sizes[depth + 1] ??= Grid.halved(fine);
    }
  }

  static halved(fine) {
    const rows = Math.ceil(fine.rows / 2), cols = Math.ceil(fine.cols / 2);
    const levels = new Uint8Array(rows * cols), kinds = fine.kinds && new Uint16Array(rows * cols);
    for (let row = 0, from = 0; row < fine.rows; row++) {
      for (let col = 0; col < fine.cols; col++, from++) {
        const to = (row >> 1) * cols + (col >> 1);
        if (fine.levels[from] <= levels[to]) continue;
        levels[to] = fine.levels[from];
        if (kinds) kinds[to] = fine.kinds[from];
      }
    }
    return { rows, cols, step: fine.step * 2, levels, kinds };
  }

  // `colourOf(level, kind)` gives [r, g, b] or nothing; `style` changes whenever it does.
  draw(context, scale, style, colourOf) {
    const { rows, cols, step, levels, kinds } = this.fitting(scale);
    if (this.painted !== `${style} ${step}`) {
      this.painted = `${style} ${step}`;
      const image = new ImageData(cols, rows), pixels = image.data;
      for (let cell = 0; cell < levels.length; cell++) {
        const colour = colourOf(levels[cell], kinds ? kinds[cell] : 0);
        if (!colour) continue;
        pixels[4 * cell] = colour[0];
        pixels[4 * cell + 1] = colour[1];
        pixels[4 * cell + 2] = colour[2];
        pixels[4 * cell + 3] = 255;
      }
      Object.assign(this.canvas, { width: cols, height: rows }).getContext("2d").putImageData(image, 0, 0);
    }
    context.imageSmoothingEnabled = false;
    context.drawImage(this.canvas, 0, 0, cols * step, rows * step);
  }
}

class Layers {
  static async load(data) {
    const { picture, patches, overlay, truth } = data;
    const kinds = overlay?.materials && (await inflate(overlay.materials, Uint16Array));
    return Object.assign(new Layers(), {
      data,
      marks: data.colours.map(rgb),
      picture: await loadImage(picture.url),
      patches: patches && (await loadImage(patches.url)),
      overlay: overlay && new Grid(overlay, await inflate(overlay.levels), kinds),
      truth: truth && new Grid(truth, await inflate(truth.cells)),
    });
  }

  drawScene(context, scale) {
    const { step } = this.data.picture;
    context.imageSmoothingEnabled = scale * step < 1;
    context.drawImage(this.picture, 0, 0, this.picture.width * step, this.picture.height * step);
    if (!this.patches || scale < 2) return;
    const { size: [height, width], across, corners } = this.data.patches;
    corners.forEach(([top, left], n) => {
      const x = (n % across) * width, y = Math.floor(n / across) * height;
      context.drawImage(this.patches, x, y, width, height, left, top, width, height);
    });
  }

  draw(context, scale, { view, stop, kind, truth, painted }) {
    if (view === "scores") {
      this.overlay.draw(context, scale, view, (level) => this.data.overlay.colours[level]);
    } else {
      this.drawScene(context, scale);
    }
    if (view === "detections" && this.overlay) {
      context.save();
      if (painted) {
        context.beginPath();
        for (const { box: [left, top, right, bottom] } of painted) context.rect(left, top, right - left, bottom - top);
        context.clip();
      }
      context.globalAlpha = 0.7;
      this.overlay.draw(context, scale, `${stop} ${kind}`, (level, own) =>
        level > stop && (kind < 0 || own === kind) && this.marks[own]);
      context.restore();
    }
    if (truth) {
      context.globalAlpha = 0.6;
      const green = [0, 255, 140];
      this.truth.draw(context, scale, "truth", (level) => level && green);
    }
  }
}
