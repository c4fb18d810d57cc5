// The large picture: one pane or several, which zoom and move together.
import { MARK, paintDifference, paintLabels, paintOutline } from "./painting.js";
import { differenceKey, element } from "./pieces.js";
import { overview } from "./state.js";

const TITLES = { truth: "Truth", predicted: "Predictions", difference: "Difference", photo: "Photo" };
const MOST_ZOOM = 80, GAP = 4;
const stage = one("#stage");
const view = { x: 0, y: 0, scale: 1 };  // the image's point in a pane's corner
let item, looks, kinds = [], panes = [], room = [1, 1], isFitted = true, isDue = false;
let pointAt = () => {};

export const onPoint = listener => { pointAt = listener; };

export function setScene(latest, latestKinds, latestLooks) {
  if (latest.id !== item?.id) isFitted = true;
  [item, kinds, looks] = [latest, latestKinds, latestLooks];
  arrange();
}

const fitting = ([width, height]) => Math.min(width / item.size[0], height / item.size[1]);

function roomWith(columns) {
  const rows = Math.ceil(kinds.length / columns);
  const part = (whole, parts) => Math.max(1, Math.floor((whole + GAP) / parts - GAP));
  return [part(stage.clientWidth, columns), part(stage.clientHeight, rows)];
}

function newPane(kind, position) {
  const canvas = Object.assign(make("canvas"), { width: room[0], height: room[1] });
  const photo = position && item.photo ? item.photo.cloneNode() : item.photo;
  if (photo && item.isStretched) [photo.width, photo.height] = item.size;
  const box = element("div", `pane ${kind}`, photo ?? "", canvas);
  const key = kind === "difference" ? differenceKey(overview.differences) : [];
  if (item.predicted) box.append(element("p", "", make("b", TITLES[kind]), " ", ...key));
  return { kind, box, canvas, photo };
}

function arrange() {
  if (!item?.size) {
    panes = [];
    return stage.replaceChildren(make("p", "This file cannot be shown.", "unreadable"));
  }
  const choices = kinds.map((_, n) => n + 1);
  const columns = choices.reduce((a, b) => fitting(roomWith(b)) > fitting(roomWith(a)) ? b : a);
  const hasSpareRoom = kinds.length % columns && item.photo;
  room = roomWith(columns);
  panes = [...kinds, ...hasSpareRoom ? ["photo"] : []].map(newPane);
  stage.style.gridTemplate = `repeat(${Math.ceil(kinds.length / columns)}, 1fr) / repeat(${columns}, 1fr)`;
  stage.replaceChildren(...panes.map(pane => pane.box));
  if (isFitted) fit();
  draw();
}

function center(x, y, scale) {
  view.scale = scale;
  view.x = x - room[0] / 2 / scale;
  view.y = y - room[1] / 2 / scale;
  redraw();
}

export function fit() {
  if (!panes.length) return;
  isFitted = true;
  center(item.size[0] / 2, item.size[1] / 2, fitting(room));
}

export function zoomTo([left, top, right, bottom]) {
  isFitted = false;
  const scale = 0.8 * Math.min(room[0] / (right - left), room[1] / (bottom - top));
  center((left + right) / 2, (top + bottom) / 2, Math.min(MOST_ZOOM, scale));
}

// `x` and `y` are the point of a pane that stays where it is.
export function zoom(factor, x = room[0] / 2, y = room[1] / 2) {
  if (!panes.length) return;
  const scale = Math.min(MOST_ZOOM, view.scale * factor);
  if (factor < 1 && scale <= fitting(room)) return fit();
  view.x += x / view.scale - x / scale;
  view.y += y / view.scale - y / scale;
  view.scale = scale;
  move(0, 0);
}

// By pixels of the screen. The middle of a pane stays on the image.
export function move(right, down) {
  if (!panes.length) return;
  const within = (start, axis) => Math.max(0, Math.min(item.size[axis], start + room[axis] / 2 / view.scale));
  isFitted = false;
  center(within(view.x + right / view.scale, 0), within(view.y + down / view.scale, 1), view.scale);
}

export function pointAtCenter() {
  pointAt(view.x + room[0] / 2 / view.scale, view.y + room[1] / 2 / view.scale);
}

export function redraw() {
  if (!isDue) requestAnimationFrame(() => isDue && draw());
  isDue = true;
}

function draw() {
  isDue = false;
  one("#fit").textContent = `${Math.round(100 * view.scale)}%`;
  stage.classList.toggle("pixels", view.scale > 3);
  for (const { kind, canvas, photo } of panes) {
    if (photo) photo.style.transform = `scale(${view.scale}) translate(${-view.x}px, ${-view.y}px)`;
    if (kind === "photo" || !item.truth) continue;
    const findings = looks.hasMarks && kind === "truth" ? item.findings : [];
    if (kind === "difference") {
      const colors = Object.values(overview.differences);
      paintDifference(canvas, item.truth, item.predicted, item.size, view, looks, colors);
      continue;
    }
    const marked = new Set(findings.flatMap(finding => finding.slots ?? []));
    paintLabels(canvas, item[kind], item.size, view, looks, marked);
    for (const { points, label, color } of looks.hasLabels ? item[kind].boxes : []) {
      if (!looks.hidden.has(label)) paintOutline(canvas, view, points, color);
    }
    for (const { outlines, box } of findings) {
      outlines?.forEach(points => paintOutline(canvas, view, points, `rgb(${MARK})`));
      if (!box) continue;
      const [left, top, right, bottom] = box;
      paintOutline(canvas, view, [[left, top], [right, top], [right, bottom], [left, bottom]], "#fff", [6, 4]);
    }
  }
}

function inPane({ clientX, clientY }) {
  const boxes = panes.map(pane => pane.box.getBoundingClientRect());
  const own = boxes.findLast(box => box.left <= clientX && box.top <= clientY) ?? boxes[0];
  return [clientX - own.left, clientY - own.top];
}

const pressed = new Map();  // the last event of each finger, or of the mouse
const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;

function follow(event) {
  if (!panes.length) return;
  const last = pressed.get(event.pointerId);
  const second = [...pressed.values()].find(other => other !== last);
  if (last && second) zoom(distance(event, second) / distance(last, second), ...inPane(second));
  else if (last) move(last.clientX - event.clientX, last.clientY - event.clientY);
  if (last) pressed.set(event.pointerId, event);
  const [x, y] = inPane(event);
  pointAt(view.x + x / view.scale, view.y + y / view.scale);
}

stage.addEventListener("pointermove", follow);
stage.addEventListener("pointerdown", event => {
  follow(event);
  pressed.set(event.pointerId, event);
  stage.setPointerCapture(event.pointerId);
});
stage.addEventListener("lostpointercapture", event => pressed.delete(event.pointerId));
stage.addEventListener("dblclick", event => isFitted && panes.length ? zoom(4, ...inPane(event)) : fit());
stage.addEventListener("wheel", event => {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
  if (panes.length) zoom(Math.exp(-pixels / (event.ctrlKey ? 100 : 400)), ...inPane(event));
}, { passive: false });
new ResizeObserver(() => item && stage.clientWidth && arrange()).observe(stage);
