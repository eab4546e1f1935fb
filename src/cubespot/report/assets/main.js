// The state of the page, and what each control does to it.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const { slider, classes, colours } = data;
const several = classes.length > 1;

const items = data.kinds.map((kind, index) => ({
  index,
  kind,
  name: classes[kind],
  colour: colours[kind],
  box: data.boxes[index],
  level: slider.levels[index],
  saved: index < data.saved,
  doubtful: Boolean(data.doubtful[index]),
  values: Object.fromEntries(Object.entries(data.columns).map(([name, column]) => [name, column[index]])),
}));
const state = { view: "detections", plot: "plain", stop: slider.start, kind: -1, truth: false, doubtful: false, shown: [], chosen: null };
COLUMNS.score.format = scoreFormat(Math.min(...(items.length ? data.kinds : [0]).map((kind) => slider.spans[kind])));

const layers = await Layers.load(data);
const plot = data.spectra && (await SpectrumPlot.load($("spectrum"), $("key"), data.spectra));
const chip = new Viewport($("chip"), data.shape);
const list = new DetectionList($("list"), items, several && data.heading, (item) => {
  choose(item);
  list.reveal(item);
  map.show(item);
});
const map = new SceneMap($("map"), layers, state, {
  onPick(item) {
    choose(item);
    list.reveal(item);
  },
  onHover(place) {
    $("position").textContent = place ? `row ${place[0] + data.origin[0]}, col ${place[1] + data.origin[1]}` : "";
  },
});

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function ofKind() {
  return items.filter((item) => state.kind < 0 || item.kind === state.kind);
}

function thresholdText() {
  const stop = slider.stops[state.stop], kind = Math.max(state.kind, 0);
  if (several && state.kind < 0 && data.overlay) return `${(1 + stop).toFixed(2)} × fitted`;
  const score = scoreFormat(slider.spans[kind])(slider.offsets[kind] + stop * slider.spans[kind]);
  return state.stop === slider.start ? `${score} (${data.overlay ? "fitted" : "saved"})` : score;
}

function countText() {
  const saved = state.shown.filter((item) => item.saved).length, more = state.shown.length - saved;
  const all = ofKind().filter((item) => item.saved).length;
  if (data.unlisted) return `${saved.toLocaleString("en")} of the best ${plural(all, "detection")}`;
  if (saved < all) return `${saved.toLocaleString("en")} of ${plural(all, "detection")}`;
  const found = saved ? plural(saved, "detection") : "No detections";
  return more ? `${found}, ${plural(more, "candidate")}` : found;
}

function update() {
  const ofThisKind = ofKind();
  const passing = ofThisKind.filter((item) => item.level > state.stop);
  const doubtful = passing.filter((item) => item.doubtful).length;
  state.shown = passing.filter((item) => state.doubtful || !item.doubtful);
  // While some objects are kept off the list, their pixels are kept off the map too.
  state.painted = doubtful && !state.doubtful ? state.shown : null;
  $("doubts").hidden = !doubtful;
  $("doubtful").checked = state.doubtful;
  $("doubts").lastChild.textContent = `Show ${doubtful} unconfirmed`;
  $("slider").value = state.stop;
  $("threshold").value = thresholdText();
  $("slider").setAttribute("aria-valuetext", thresholdText());
  $("reset").disabled = state.stop === slider.start && !state.doubtful;
  $("count").textContent = countText();
  $("empty").hidden = state.shown.length > 0;
  $("nothing-here").hidden = !ofThisKind.some((item) => item.saved) && !data.unlisted;
  $("nothing-saved").hidden = !$("nothing-here").hidden;
  $("reveal").hidden = $("nothing-saved").hidden || !ofThisKind.length;
  $("ramp").hidden = state.view !== "scores";
  $("colours").hidden = state.view === "scores";
  list.show(state.shown);
  choose(state.shown.includes(state.chosen) ? state.chosen : list.shown[0]);
}

function choose(item) {
  state.chosen = item;
  list.select(item);
  $("detail").hidden = !item;
  $("results").style.gridRowEnd = item ? "" : "detail";
  if (item) describe(item);
  map.render();
}

function describe(item) {
  const { rank, lon, lat, x, y } = item.values;
  const title = `${item.saved ? "Detection" : "Candidate"} ${rank}${item.values.confirmed === false ? " (unconfirmed)" : ""}: ${item.name}`;
  $("chosen").replaceChildren(swatch(item.colour), title);
  $("where").textContent = Number.isFinite(lon)
    ? `${Math.abs(lat).toFixed(6)}° ${lat < 0 ? "S" : "N"}, ${Math.abs(lon).toFixed(6)}° ${lon < 0 ? "W" : "E"}`
    : Number.isFinite(x) ? `x ${x}, y ${y}` : "";
  const names = Object.keys(COLUMNS).filter((name) => name !== "rank" && (item.values[name] ?? null) !== null);
  $("figures").replaceChildren(...names.map((name) => element("div", { title: COLUMNS[name].help },
    element("dt", {}, COLUMNS[name].title), element("dd", {}, cellText(item, name)))));
  chip.frame(item.box, 21);
  chip.outline(chip.draw((context, scale) => layers.drawScene(context, scale)), item, item.colour);
  plot?.draw(item, state.plot);
}

function change(values) {
  Object.assign(state, values);
  update();
}

// Found classes come first, with their counts: a library may have hundreds that were not.
const counts = classes.map(() => 0);
for (const item of items) counts[item.kind] += item.saved;
$("kind").append(
  new Option(data.overlay ? "All materials" : "All classes", -1),
  ...[...classes.keys()].sort((a, b) => Math.sign(counts[b]) - Math.sign(counts[a]))
    .map((kind) => new Option(`${classes[kind]} (${counts[kind]})`, kind)));
if (data.overlay) {
  const ramp = data.overlay.ramp.map((colour) => `rgb(${colour})`);
  document.querySelector("#ramp i").style.background = `linear-gradient(to right, ${ramp})`;
}

$("slider").oninput = () => {
  // Going below the fitted threshold is asking for faint objects, and few of those are confirmed.
  const stop = $("slider").valueAsNumber, below = stop < slider.start;
  change(below === state.stop < slider.start ? { stop } : { stop, doubtful: below });
};
$("reset").onclick = () => change({ stop: slider.start, doubtful: false });
$("reveal").onclick = () => {
  const levels = ofKind().slice(0, 5).map((item) => item.level - 1);
  change({ stop: Math.min(...levels, slider.start), doubtful: true });
};
$("doubtful").onchange = () => change({ doubtful: $("doubtful").checked });
$("kind").onchange = () => change({ kind: Number($("kind").value) });
$("truth")?.addEventListener("change", () => change({ truth: $("truth").checked }));
for (const radio of document.querySelectorAll("[type=radio]")) {
  radio.onchange = () => change({ [radio.name]: radio.value });
}
$("zoom-in").onclick = () => map.zoom(1.6);
$("zoom-out").onclick = () => map.zoom(1 / 1.6);
$("zoom-fit").onclick = () => map.fit();
new ResizeObserver(() => state.chosen && describe(state.chosen)).observe($("evidence"));

update();
document.body.dataset.ready = "yes";
