// The page of a graph. Bokeh draws, pans and zooms; this file chooses what it draws, and answers the pointer.
// Users' text reaches the page only as text nodes and as Bokeh's plain text glyph, so none is ever parsed.
"use strict";

const INK = "#2a6f97", OTHER = "#aab2bb", NO_VALUE = "#ffffff", EDGE = "#7b8794", LIT_EDGE = "#323f4b";
const GROUP_COLORS = Bokeh.Palettes.Category10.Category10_10.filter((_, at) => at != 7).map(cssColor); // without its grey
const RAMP = Bokeh.Palettes.Viridis.Viridis256.map(cssColor);
const MOST_ARROWS = 3000, MOST_NAMES = 60, MOST_MATCHES = 8, MOST_EDGES_IN_A_TIP = 5;
const LONGEST_NAME = 24, LONGEST_IN_A_TIP = 200;
const REACH = 4; // how many pixels the pointer may miss by, or move within a click
const CLOSEST_FIT = 110; // pixels for a unit of the layout

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const vertices = data.ids.map((id, row) => ({ id, row, x: data.places[row][0], y: -data.places[row][1], links: [] }));
const links = linksOf(data.sources, data.targets);
const degrees = { name: "edges here", isNumber: true, isMeasure: true, texts: vertices.map(degreeOf).map(String) };
const columns = [...data.vertexColumns, degrees];

const xRange = new Bokeh.Range1d(), yRange = new Bokeh.Range1d();
const frame = { width: byId("plot").clientWidth || 1, height: byId("plot").clientHeight || 1 };
const plot = newPlot();
const back = newLayer(), front = newLayer();
const names = newNames();
let lit = null; // the vertices and links that stand out, if any
let largestFirst = vertices;

// The graph

/** One link for all the edges between two vertices. */
function linksOf(sources, targets) {
  const found = new Map();
  sources.forEach((source, row) => {
    const a = vertices[Math.min(source, targets[row])], b = vertices[Math.max(source, targets[row])];
    const key = a.row * vertices.length + b.row;
    if (!found.has(key)) {
      found.set(key, { a, b, rows: [], toA: 0, toB: 0 });
      for (const end of new Set([a, b])) end.links.push(found.get(key));
    }
    const link = found.get(key);
    link.rows.push(row);
    link[data.directed && source != a.row ? "toA" : "toB"] += 1;
  });
  return [...found.values()];
}

function degreeOf(vertex) {
  return vertex.links.reduce((sum, link) => sum + link.rows.length, 0);
}

function neighborhoodOf(vertex) {
  return [...new Set([vertex, ...vertex.links.flatMap((link) => [link.a, link.b])])];
}

// Sizes and colours

function cssColor(rgba) {
  return `#${(rgba >>> 8).toString(16).padStart(6, "0")}`;
}

/** The least and the greatest finite value, and where a text lies between them: from 0 to 1, or NaN. */
function scaleOf(column) {
  const sorted = column.texts.filter((text) => Number.isFinite(parseFloat(text))).sort((a, b) => a - b);
  const least = sorted[0], greatest = sorted.at(-1);
  const shareOf = (text) => ({ inf: 1, "-inf": 0 })[text] ?? (parseFloat(text) - least) / (greatest - least || 1);
  return { least, greatest, shareOf };
}

function sizeBy(column) {
  const { least, greatest, shareOf } = scaleOf(column);
  const sizes = column.texts.map((text) => 1 + 3 * Math.sqrt(shareOf(text) || 0));
  const mean = sizes.reduce((sum, size) => sum + size, 0) / sizes.length;
  for (const vertex of vertices) vertex.size = sizes[vertex.row] / mean ** 0.8;
  largestFirst = [...vertices].sort((a, b) => b.size - a.size);
  byId("sizes").textContent = least === greatest ? "" : `from ${rounded(least)} to ${rounded(greatest)}`;
}

function rounded(text) {
  return /[.e]/.test(text) ? String(Number(Number(text).toPrecision(4))) : text;
}

/** The legend's entries: a name, a colour and the vertices. */
function groupsOf(column) {
  const byText = new Map();
  column.texts.forEach((text, row) => {
    if (!byText.has(text)) byText.set(text, { name: text, members: [] });
    byText.get(text).members.push(vertices[row]);
  });
  const missing = { name: "no value", color: NO_VALUE, members: byText.get(null)?.members ?? [] };
  byText.delete(null);
  const groups = column.isMeasure ? bandsOf(column, [...byText.values()]) : largestOf([...byText.values()]);
  return [...groups, missing].filter((group) => group.members.length);
}

function largestOf(groups) {
  groups.sort((a, b) => b.members.length - a.members.length);
  const others = groups.splice(GROUP_COLORS.length).flatMap((group) => group.members);
  const colored = groups.map((group, at) => ({ ...group, color: GROUP_COLORS[at] }));
  return [...colored, { name: "other", color: OTHER, members: others }];
}

/** A shade for each value if there are few, or else for each of some equal ranges. */
function bandsOf(column, groups) {
  const { shareOf } = scaleOf(column), most = GROUP_COLORS.length;
  const finite = groups.filter((group) => Number.isFinite(+group.name)).sort((a, b) => a.name - b.name);
  const bands = [];
  finite.forEach((group, at) => {
    const band = finite.length <= most ? at : Math.min(Math.floor(shareOf(group.name) * most), most - 1);
    (bands[band] ??= []).push(group);
  });
  const shaded = bands.filter(Boolean).map((band, at, all) => ({
    name: band.length > 1 ? `${rounded(band[0].name)} to ${rounded(band.at(-1).name)}` : band[0].name,
    color: RAMP[Math.round((245 * at) / Math.max(all.length - 1, 1))],
    members: band.flatMap((group) => group.members),
  }));
  const others = groups.filter((group) => !Number.isFinite(+group.name));
  return [...shaded, ...others.map((group) => ({ ...group, color: OTHER }))];
}

function colorBy(column) {
  const groups = column ? groupsOf(column) : [];
  for (const vertex of vertices) vertex.color = INK;
  for (const group of groups) group.members.forEach((vertex) => (vertex.color = group.color));
  const entries = groups.map(({ name, color, members }) => {
    const count = element("span", { className: "quiet" }, members.length.toLocaleString("en"));
    return entry(color, name, () => light(members, []), count);
  });
  byId("legend").replaceChildren(...entries);
}

// The view

function pixelsPerUnit() {
  return frame.width / (xRange.end - xRange.start);
}

function toScreen({ x, y }) {
  return [(x - xRange.start) * pixelsPerUnit(), (yRange.end - y) * pixelsPerUnit()];
}

function pointAt(event) {
  const corner = byId("plot").getBoundingClientRect(), scale = pixelsPerUnit();
  return { x: xRange.start + (event.clientX - corner.left) / scale, y: yRange.end - (event.clientY - corner.top) / scale };
}

function isInView({ x, y }) {
  return xRange.start < x && x < xRange.end && yRange.start < y && y < yRange.end;
}

function lookAt(x, y, scale) {
  xRange.setv({ start: x - frame.width / 2 / scale, end: x + frame.width / 2 / scale });
  yRange.setv({ start: y - frame.height / 2 / scale, end: y + frame.height / 2 / scale });
}

function fit(some) {
  if (!some.length) return;
  const xs = some.map((vertex) => vertex.x), ys = some.map((vertex) => vertex.y);
  const [left, right, low, high] = [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
  const scale = Math.min((0.86 * frame.width) / (right - left), (0.86 * frame.height) / (high - low), CLOSEST_FIT);
  lookAt((left + right) / 2, (low + high) / 2, scale);
}

/** Keeps the same part in view, with one scale for both axes. */
function resize() {
  const { clientWidth: width, clientHeight: height } = byId("plot");
  if (!width || !height || (width == frame.width && height == frame.height)) return;
  const wasHidden = frame.width == 1, scale = pixelsPerUnit() * Math.sqrt((width * height) / (frame.width * frame.height));
  Object.assign(frame, { width, height });
  lookAt((xRange.start + xRange.end) / 2, (yRange.start + yRange.end) / 2, scale);
  if (wasHidden) fit(vertices);
}

// Drawing

function newPlot() {
  const zoom = new Bokeh.WheelZoomTool({ speed: 1 / 400 });
  const figure = Bokeh.Plotting.figure({
    x_range: xRange, y_range: yRange, x_axis_type: null, y_axis_type: null, sizing_mode: "stretch_both", min_border: 0,
    outline_line_color: null, toolbar_location: null, tools: [new Bokeh.PanTool(), zoom], lod_threshold: null,
  });
  figure.toolbar.active_scroll = zoom;
  return figure;
}

/** Adds a glyph. Returns its model, with a function that replaces its rows. `fields` gives each property of a row. */
function newGlyph(kind, style, fields) {
  const columnsOf = (rows) => Object.fromEntries(Object.entries(fields).map(([name, of]) => [name, rows.map(of)]));
  const source = new Bokeh.ColumnDataSource({ data: columnsOf([]) });
  const specs = Object.fromEntries(Object.keys(fields).map((field) => [field, { field }]));
  const { glyph } = plot[kind]({ source, ...style, ...specs });
  return { glyph, show: (rows) => source.setv({ data: columnsOf(rows) }, { check_eq: false }) };
}

function newLayer() {
  const x = (row) => row.x, y = (row) => row.y, size = (row) => 2 * row.radius;
  const ends = { x0: ({ a }) => a.x, y0: ({ a }) => a.y, x1: ({ b }) => b.x, y1: ({ b }) => b.y };
  return {
    lines: newGlyph("segment", {}, { ...ends, line_width: widthOf }),
    loops: newGlyph("scatter", { fill_color: null }, { x, y, size }),
    arrows: newGlyph("scatter", { marker: "triangle", line_color: null }, { x, y, size, angle: (row) => row.angle }),
    dots: newGlyph("scatter", { line_color: "#1f2933", line_width: 0.5 }, { x, y, size, fill_color: (row) => row.color }),
  };
}

function newNames() {
  const fields = { x: (row) => row.x, y: (row) => row.y, y_offset: (row) => -heightOfName(row), text: nameOf };
  const style = { text_align: "center", text_baseline: "bottom", text_font_size: "12px", text_color: "#1f2933" };
  return newGlyph("text", { ...style, background_fill_color: "white", background_fill_alpha: 0.7 }, fields);
}

/** Above the vertex's centre, in pixels. It leaves room for an arrow that comes from above. */
function heightOfName(vertex) {
  return vertex.radius + (data.directed ? 2 * arrowRadius() : 1);
}

function arrowRadius() {
  return Math.min(2 + pixelsPerUnit() / 8, 4.5);
}

function nameOf(vertex) {
  return shortened(vertex.id, LONGEST_NAME).replace(/\s/g, " ");
}

/** Repeated edges make a wider line. Lines of one device pixel are much the quickest to draw. */
function widthOf(link) {
  const thinnest = links.length > MOST_ARROWS ? 1 / devicePixelRatio : 1;
  return thinnest * Math.min(1 + Math.log2(Math.max(link.toA, link.toB)), 4);
}

function loopOf({ a }) {
  const radius = Math.max(0.7 * a.radius, 3), away = (0.7 * (a.radius + radius / 2)) / pixelsPerUnit();
  return { x: a.x + away, y: a.y - away, radius };
}

/** The heads that are in view, and that have room on their lines. */
function arrowsOf(some) {
  const scale = pixelsPerUnit(), radius = arrowRadius(), heads = [];
  const add = (from, to) => {
    const dx = to.x - from.x, dy = to.y - from.y, length = Math.hypot(dx, dy) * scale;
    const share = (to.radius + 1.15 * radius) / length;
    if (length < from.radius + to.radius + 2 * radius) return;
    heads.push({ x: to.x - share * dx, y: to.y - share * dy, radius, angle: Math.atan2(dy, dx) - Math.PI / 2 });
  };
  for (const { a, b, toA, toB } of data.directed ? some : []) {
    if (toA && isInView(a)) add(b, a);
    if (toB && isInView(b)) add(a, b);
  }
  return heads;
}

/** The first of these vertices whose names do not overlap. */
function namedOf(some) {
  const boxes = [];
  for (const vertex of some.filter(isInView).slice(0, 5 * MOST_NAMES)) {
    const [x, y] = toScreen(vertex), box = { vertex, x, y: y - heightOfName(vertex), half: 3.6 * nameOf(vertex).length + 4 };
    if (!boxes.some((other) => Math.abs(other.x - x) < other.half + box.half && Math.abs(other.y - box.y) < 16)) boxes.push(box);
  }
  const isCrowded = some.filter(isInView).length > 5 * MOST_NAMES;
  return boxes.slice(0, isCrowded ? MOST_NAMES / 4 : MOST_NAMES).map((box) => box.vertex);
}

function paint(layer, color, lineAlpha, dotAlpha) {
  layer.lines.glyph.setv({ line_color: color, line_alpha: lineAlpha });
  layer.loops.glyph.setv({ line_color: color, line_alpha: dotAlpha });
  layer.arrows.glyph.setv({ fill_color: color, fill_alpha: Math.min(1.6 * lineAlpha, 1) });
  layer.dots.glyph.setv({ fill_alpha: dotAlpha, line_alpha: 0.6 * dotAlpha });
}

/** What depends on the view: sizes, arrows and names. */
function drawMarks() {
  const radius = Math.min(1.15 * pixelsPerUnit() ** 0.55, 11);
  for (const vertex of vertices) vertex.radius = Math.max(radius * vertex.size, 1.5);
  const inFront = largestFirst.filter((vertex) => lit?.vertices.has(vertex)), arrows = arrowsOf(lit?.links ?? links);
  for (const [layer, dots, some] of [[back, largestFirst, links], [front, inFront, lit?.links ?? []]]) {
    layer.dots.show(dots);
    layer.loops.show(some.filter(({ a, b }) => a == b).map(loopOf));
  }
  const isCrowded = !lit && arrows.length > MOST_ARROWS;
  byId("crowded").hidden = !isCrowded;
  back.arrows.show(lit || isCrowded ? [] : arrows);
  front.arrows.show(lit ? arrows : []);
  names.show(namedOf(lit ? [...lit.first, ...inFront] : largestFirst));
}

function draw() {
  const lineAlpha = Math.min(Math.max(22 / Math.sqrt(links.length), 0.2), 0.8);
  paint(back, EDGE, lit ? lineAlpha / 5 : lineAlpha, lit ? 0.15 : 1);
  paint(front, LIT_EDGE, lit?.links.length > 100 ? 0.35 : 0.75, 1);
  back.lines.show(links);
  front.lines.show(lit?.links ?? []);
  drawMarks();
}

/** A function that calls `action` once for all the calls before the next frame. */
function oncePerFrame(action) {
  let isDue = false;
  return () => {
    if (!isDue) requestAnimationFrame(() => ((isDue = false), action()));
    isDue = true;
  };
}

// Text

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shortened(text, longest) {
  return text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
}

function entry(color, name, onclick, ...more) {
  const dot = element("span", { className: "dot" });
  dot.style.background = color;
  return element("button", { className: "entry", title: name, onclick }, dot, element("bdi", {}, name), ...more);
}

/** The values of a vertex, or of the edges of a link. */
function describe(thing, longest = Infinity, mostEdges = Infinity) {
  const text = (whole) => element("bdi", {}, shortened(whole, longest));
  const line = (name, value) => element("tr", {}, element("th", {}, text(name)), element("td", {}, text(value)));
  const table = (some, row) => {
    const present = some.filter(({ texts }) => texts[row] !== null);
    return element("table", {}, ...present.map(({ name, texts }) => line(name, texts[row])));
  };
  if (!thing.rows) return [element("b", {}, text(thing.id)), table(columns, thing.row)];
  const parts = thing.rows.slice(0, mostEdges).flatMap((row) => {
    const [source, target] = [data.sources, data.targets].map((ends) => text(data.ids[ends[row]]));
    return [element("b", {}, source, data.directed ? " → " : " — ", target), table(data.edgeColumns, row)];
  });
  const more = thing.rows.length - mostEdges;
  return more > 0 ? [...parts, element("p", { className: "quiet" }, `and ${more} more: click for all`)] : parts;
}

// Interaction

function vertexAt(point) {
  const scale = pixelsPerUnit(), distance = (vertex) => Math.hypot(vertex.x - point.x, vertex.y - point.y) * scale;
  const near = vertices.filter((vertex) => distance(vertex) < Math.max(vertex.radius + 1, REACH));
  return near.sort((a, b) => distance(a) - distance(b))[0];
}

/** While some links are lit, only those answer. */
function linkAt(point) {
  const scale = pixelsPerUnit();
  let nearest, least = REACH;
  for (const link of lit?.links ?? links) {
    const distance = link.a == link.b ? pixelsFromLoop(point, loopOf(link)) : scale * distanceFromLine(point, link);
    if (distance < least) [nearest, least] = [link, distance];
  }
  return nearest;
}

function pixelsFromLoop(point, loop) {
  return Math.hypot(point.x - loop.x, point.y - loop.y) * pixelsPerUnit() - loop.radius;
}

function distanceFromLine({ x, y }, { a, b }) {
  const dx = b.x - a.x, dy = b.y - a.y;
  const along = Math.min(Math.max(((x - a.x) * dx + (y - a.y) * dy) / (dx * dx + dy * dy), 0), 1);
  return Math.hypot(a.x + along * dx - x, a.y + along * dy - y);
}

/** Makes some vertices and links stand out, or none. `chosen` is the vertex or link whose values are kept in view. */
function light(some, theirLinks, chosen) {
  lit = some.length ? { vertices: new Set(some), links: theirLinks, first: chosen?.links ? [chosen] : [] } : null;
  byId("details").replaceChildren(...(chosen ? describe(chosen) : []));
  draw();
}

function choose(thing) {
  if (!thing) light([], []);
  else if (thing.rows) light([thing.a, thing.b], [thing], thing);
  else light(neighborhoodOf(thing), thing.links, thing);
}

function showTip(event, thing) {
  const tip = byId("tip");
  tip.replaceChildren(...(thing ? describe(thing, LONGEST_IN_A_TIP, MOST_EDGES_IN_A_TIP) : []));
  const fitsRight = event.clientX + 14 + tip.offsetWidth < innerWidth;
  tip.style.left = `${Math.max(event.clientX + (fitsRight ? 14 : -14 - tip.offsetWidth), 0)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
}

function followPointer(area) {
  const drawSoon = oncePerFrame(draw), hideTip = () => byId("tip").replaceChildren();
  let press = null;
  const onPress = (event) => {
    if (event.button) return;
    press = { event, vertex: vertexAt(pointAt(event)), hasMoved: false };
    if (!press.vertex) return;
    event.stopPropagation(); // Bokeh would pan
    area.setPointerCapture(event.pointerId);
  };
  const onMove = (event) => {
    const point = pointAt(event);
    if (!press) return showTip(event, vertexAt(point) ?? linkAt(point));
    hideTip();
    press.hasMoved ||= Math.hypot(event.clientX - press.event.clientX, event.clientY - press.event.clientY) > REACH;
    if (press.vertex && press.hasMoved) {
      Object.assign(press.vertex, point);
      drawSoon();
    }
  };
  const onRelease = (event) => {
    if (press && !press.hasMoved) choose(press.vertex ?? linkAt(pointAt(event)));
    press = null;
  };
  area.addEventListener("pointerdown", onPress, { capture: true });
  area.addEventListener("pointermove", onMove, { capture: true });
  addEventListener("pointerup", onRelease, { capture: true });
  addEventListener("pointercancel", () => (press = null), { capture: true });
  area.addEventListener("pointerleave", hideTip);
  area.addEventListener("wheel", hideTip, { capture: true, passive: true });
}

/** Lists the vertex with that very id, and then those whose ids hold the text, shortest first. */
function search(text) {
  const wanted = text.trim().toLowerCase();
  const found = text ? vertices.filter((vertex) => vertex.id.toLowerCase().includes(wanted)) : [];
  found.sort((a, b) => (b.id == text) - (a.id == text) || a.id.length - b.id.length);
  const goTo = (vertex) => {
    byId("matches").replaceChildren();
    fit(neighborhoodOf(vertex));
    choose(vertex);
  };
  const entries = found.slice(0, MOST_MATCHES).map((vertex) => entry(vertex.color, vertex.id, () => goTo(vertex)));
  const more = found.length - entries.length;
  const remark = more ? `and ${more.toLocaleString("en")} more` : text && !found.length ? "no such id" : "";
  byId("matches").replaceChildren(...entries, element("p", { className: "quiet" }, remark));
}

/** Fills a menu with columns, and applies the one of that name, or else the last. */
function offer(menu, choices, name, apply) {
  menu.append(...choices.map((column) => element("option", {}, column?.name ?? "none")));
  const named = choices.findIndex((column) => column?.name === name);
  menu.selectedIndex = named < 0 ? choices.length - 1 : named;
  apply(choices[menu.selectedIndex]);
  menu.onchange = () => {
    apply(choices[menu.selectedIndex]);
    drawMarks();
  };
}

async function start() {
  document.title = byId("title").textContent = data.title || "Graph";
  byId("caption").textContent = data.caption;
  offer(byId("size"), columns.filter((column) => column.isNumber), data.size, sizeBy);
  offer(byId("color"), [...columns, null], data.color, colorBy);
  fit(vertices);
  draw();
  await Bokeh.Plotting.show(plot, byId("plot"));

  const drawMarksSoon = oncePerFrame(drawMarks);
  for (const range of [xRange, yRange]) range.change.connect(drawMarksSoon);
  new ResizeObserver(resize).observe(byId("plot"));
  followPointer(byId("plot"));
  byId("fit").onclick = () => fit(vertices);
  byId("search").oninput = (event) => search(event.target.value);
  addEventListener("keydown", ({ key, target }) => {
    if (key == "Escape") choose();
    if (key == "Enter" && target == byId("search")) byId("matches").querySelector("button")?.click();
  });
}

const started = start();
