// The sortable list. Names only ever enter the page as text nodes.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("i", { className: "swatch" });
  made.style.background = colour;
  return made;
}

// Enough digits to tell scores apart, even where all of them are close to 1.
function scoreFormat(span) {
  const decimals = Math.max(2 - Math.floor(Math.log10(span)), 0);
  return (value) => (decimals > 8 || Math.abs(value) >= 1e7 ? value.toPrecision(4) : value.toFixed(decimals));
}

const COLUMNS = {
  rank: { title: "#", help: "Rank" },
  score: { title: "Score", help: "Higher is more like the target", bestFirst: -1 },
  probability: { title: "Probability", help: "That its best pixel holds the material", format: (value) => value.toFixed(2), unlisted: true },
  row: { title: "Row", help: "Of the centre", format: (value) => value.toFixed(1) },
  col: { title: "Col", help: "Of the centre", format: (value) => value.toFixed(1) },
  width: { title: "Width", help: "Of the box, in pixels", bestFirst: -1, format: (value) => value.toFixed(1) },
  height: { title: "Height", help: "Of the box, in pixels", bestFirst: -1, format: (value) => value.toFixed(1) },
  area: { title: "Pixels", help: "The area above the threshold", bestFirst: -1, format: (value) => value.toLocaleString("en") },
  fill: { title: "Fill", help: "The estimated share of its fullest pixel that the material covers", bestFirst: -1, format: (value) => `${Math.round(100 * value)}%` },
  angle: { title: "Angle", help: "Between that pixel's spectrum and the target; 0° is a perfect match", format: (value) => `${value.toFixed(1)}°` },
  coherence: { title: "Coherence", help: "The match once the background is removed; 1 is perfect", format: (value) => value.toFixed(2), unlisted: true },
  on_truth: { title: "On truth", help: "Whether its fullest pixel lies on the truth mask", bestFirst: -1, format: (value) => (value ? "yes" : "no") },
};

function cellText(item, name) {
  const value = item.values[name];
  return value === null ? "" : (COLUMNS[name]?.format ?? String)(value);
}

class DetectionList {
  constructor(table, items, nameColumn, onPick) {
    Object.assign(this, { table, onPick, by: "rank", direction: 1, shown: [] });
    const names = Object.keys(COLUMNS).filter((name) =>
      !COLUMNS[name].unlisted && items.some((item) => (item.values[name] ?? null) !== null));
    if (nameColumn) names.splice(1, 0, nameColumn);
    this.headings = new Map(names.map((name) => [name, this.heading(name)]));
    table.tHead.rows[0].append(...this.headings.values());
    this.rows = new Map(items.map((item) => [item, this.row(item, names)]));
    table.tBodies[0].addEventListener("keydown", (event) => this.key(event));
  }

  heading(name) {
    const { title = name[0].toUpperCase() + name.slice(1), help = "", bestFirst = 1 } = COLUMNS[name] ?? {};
    const onclick = () => {
      this.direction = this.by === name ? -this.direction : bestFirst;
      this.by = name;
      this.show(this.shown);
    };
    return element("th", { scope: "col", className: COLUMNS[name] ? "" : "name" },
      element("button", { title: help, onclick }, title));
  }

  row(item, names) {
    const cells = names.map((name) => COLUMNS[name]
      ? element("td", {}, cellText(item, name))
      : element("td", { className: "name", title: item.name }, swatch(item.colour), item.name));
    if (item.values.confirmed === false) cells[0].prepend(element("b", { className: "doubt", title: "Unconfirmed" }, "?"));
    const className = item.saved ? "" : "candidate";
    return element("tr", { className, tabIndex: -1, onclick: () => this.onPick(item) }, ...cells);
  }

  show(items) {
    const { by, direction } = this;
    const compare = COLUMNS[by] ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
    this.shown = [...items].sort((a, b) =>
      direction * compare(a.values[by], b.values[by]) || a.values.rank - b.values.rank);
    for (const heading of this.headings.values()) heading.removeAttribute("aria-sort");
    this.headings.get(by)?.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    this.table.tBodies[0].replaceChildren(...this.shown.map((item) => this.rows.get(item)));
    this.table.hidden = !items.length;
  }

  select(chosen) {
    for (const [item, on] of [[this.chosen, false], [chosen, true]]) {
      if (!item) continue;
      this.rows.get(item).setAttribute("aria-selected", on);
      this.rows.get(item).tabIndex = on ? 0 : -1;
    }
    this.chosen = chosen;
  }

  // Scrolls the list alone: `scrollIntoView` would move the page, or the notebook around it.
  reveal(item) {
    const { offsetTop, offsetHeight } = this.rows.get(item), pane = this.table.parentElement;
    const highest = offsetTop - this.table.tHead.offsetHeight;
    pane.scrollTop = Math.min(Math.max(pane.scrollTop, offsetTop + offsetHeight - pane.clientHeight), highest);
  }

  key(event) {
    const next = this.shown[this.shown.indexOf(this.chosen) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    this.onPick(next);
    this.rows.get(next).focus({ preventScroll: true });
  }
}
