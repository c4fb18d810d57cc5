// One image, large, with its classes, findings and twins.
import { thumbnail } from "./grid.js";
import { marks, onMark, toggleMark } from "./marks.js";
import { regionAt, withSlots } from "./painting.js";
import { counted, element, findingCard, swatch } from "./pieces.js";
import { ask } from "./server.js";
import * as stage from "./stage.js";
import { addressOf, change, openItem, state } from "./state.js";

const page = one("#item");
const looks = { hidden: new Set(), stressed: undefined };
const loading = new Map();  // the open image and its neighbors, by id
let item, order = [];

async function decoded(uri) {
  const photo = Object.assign(new Image(), { src: uri, decoding: "sync", alt: "" });
  return photo.decode().then(() => photo, () => null);
}

// Without `slice`, the server chooses the one of a volume that matters.
async function load(id, slice = "") {
  const own = await ask(`items/${id}?${new URLSearchParams({ slice, label: state.label ?? "" })}`);
  const [photo, truth, predicted] = await Promise.all(
    [own.photo && decoded(own.photo), withSlots(own.truth), withSlots(own.predicted)]);
  return { ...own, photo, truth, predicted };
}

function loaded(id) {
  if (!loading.has(id)) loading.set(id, load(id));
  return loading.get(id);
}

export const forgetItems = () => loading.clear();

export async function showItem(ids) {
  order = ids;
  const id = openItem(), position = ids.indexOf(id);
  one("#position").textContent = position < 0 ? "" : `${number(position + 1)} of ${number(ids.length)}`;
  one("#previous").setAttribute("aria-disabled", position <= 0);
  one("#next").setAttribute("aria-disabled", position === ids.length - 1);
  const near = [ids[position + 1], ids[position - 1]].filter(own => own !== undefined);
  for (const old of loading.keys()) {
    if (old !== id && !near.includes(old)) loading.delete(old);
  }
  const answer = loaded(id), own = await answer;
  if (id !== openItem() || loading.get(id) !== answer) return;
  if (own !== item) {
    item = own;
    describe();
  }
  showScene();
  // The neighbors load once this one is on the screen.
  requestAnimationFrame(() => setTimeout(() => id === openItem() && near.forEach(loaded)));
}

let isSlicing = false;

// One request at a time, until the picture has caught up with the slider.
async function followSlider() {
  if (isSlicing) return;
  isSlicing = true;
  try {
    const { id } = item, slider = one("#slice");
    while (id === openItem() && item.slice && item.slice.number !== slider.valueAsNumber) {
      const own = await load(id, slider.value);
      if (id !== openItem()) return;
      loading.set(id, own);
      item = own;
      describe();
      showScene();
    }
  } finally {
    isSlicing = false;
  }
}

function showSlider() {
  const { slice } = item;
  one("#slices").hidden = !slice;
  if (!slice) return;
  one("#slice-number").textContent = `Slice ${slice.number}`;
  if (!isSlicing) Object.assign(one("#slice"), { max: slice.total - 1, value: slice.number });
}

function describe() {
  showSlider();
  one("#name").textContent = item.name;
  one("#item-figure").textContent = [item.split, item.figure].filter(Boolean).join(" · ");
  one("#paths").replaceChildren(...item.about.map(text => make("p", text)));
  one("#pointer").textContent = `Point at a ${unit()} to see its class.`;
  one("#panes").hidden = !item.predicted;
  looks.stressed = undefined;
  listIn("#legend", item.classes.map(legendRow));
  listIn("#twins", [...item.twins.map(twinLink), ...item.moreTwins ? [`and ${number(item.moreTwins)} more`] : []]);
  one("#findings").replaceChildren(...item.findings.map(findingWithZoom));
  showMark();
}

function listIn(selector, children) {
  one(selector).replaceChildren(...children);
  one(selector).parentNode.hidden = !children.length;
}

// A slice is stretched to its true proportions, but counted in voxels.
const countedSize = () => item.slice ? item.truth.size : item.size;
const unit = () => item.slice ? "voxel" : "pixel";

const pixelsOf = (layer, label) => (layer?.regions ?? [])
  .reduce((sum, region) => sum + (region.label === label ? region.pixels : 0), 0);

function legendRow({ label, name, color, iou }) {
  const [width, height] = countedSize();
  const pixels = pixelsOf(item.truth, label), share = 100 * pixels / (width * height);
  const amount = share < 0.1 ? counted(pixels, unit()) : `${share.toFixed(1)}%`;
  const box = Object.assign(make("input"), { type: "checkbox", checked: !looks.hidden.has(label) });
  const row = element("label", "choice", box, swatch(color), make("span", name, "title"),
    make("span", iou ? `IoU ${iou}` : amount, "soft"));
  const stress = own => { looks.stressed = own; stage.redraw(); };
  row.title = `${name}: ${counted(pixels, unit())}`;
  row.addEventListener("pointerenter", event => event.pointerType === "mouse" && box.checked && stress(label));
  row.addEventListener("pointerleave", () => stress(undefined));
  box.addEventListener("change", () => {
    looks.hidden[box.checked ? "delete" : "add"](label);
    stress(undefined);
  });
  return row;
}

function findingWithZoom(finding) {
  const card = findingCard(finding);
  if (finding.box) {
    const button = make("button", "Zoom to it");
    button.addEventListener("click", () => {
      stage.zoomTo(finding.box);
      one("#stage").scrollIntoView({ block: "nearest" });
    });
    one("h3", card).append(button);
  }
  return card;
}

function twinLink({ id, name, split }) {
  const image = Object.assign(make("img"), { src: thumbnail(id, "truth", null), alt: "" });
  const link = element("a", "", image, make("span", split ? `${split}: ${name}` : name, "title"));
  return Object.assign(link, { href: addressOf({ item: id }), title: name });
}

function readLooks() {
  looks.hasPhoto = Boolean(item?.photo);
  looks.fill = Math.round(2.55 * one("#opacity").value);
  looks.hasLabels = one("#labels").checked;
  looks.hasOutlines = one("#outlines").checked;
  looks.hasMarks = one("#show-marks").checked;
}

function showScene() {
  const every = item.predicted ? ["truth", "predicted", "difference"] : ["truth"];
  const isOne = every.includes(state.pane);
  one("#panes").value = isOne ? state.pane : "";
  readLooks();
  stage.setScene(item, isOne ? [state.pane] : every, looks);
}

function showMark() {
  one("#mark").setAttribute("aria-pressed", marks.has(item?.line));
}

function step(by) {
  const next = order[order.indexOf(openItem()) + by];
  if (next !== undefined) change({ item: next }, true);
}

stage.onPoint((x, y) => {
  if (!item.truth || x < 0 || y < 0 || x >= item.size[0] || y >= item.size[1]) return;
  const said = layer => {
    const { label, stored, color } = regionAt(layer, item.size, x, y);
    const name = item.classes.find(own => own.label === label)?.name ?? "no class";
    return [swatch(`rgb(${color})`), make("b", name), stored && ` (${stored})`];
  };
  const predicted = item.predicted ? [", predicted as ", ...said(item.predicted)] : [];
  // A slice is shown upright, and a place is named as the file counts it.
  const size = countedSize();
  const [column, row] = [x, y].map((n, axis) => Math.floor(n * size[axis] / item.size[axis]))
    .map((n, axis) => item.slice?.flips[axis] ? size[axis] - 1 - n : n);
  one("#pointer").replaceChildren(`x=${column}, y=${row}: `, ...said(item.truth), ...predicted);
});

onMark(showMark);
on("#close", "click", () => change({ item: null }));
on("#previous", "click", () => step(-1));
on("#next", "click", () => step(1));
on("#mark", "click", () => item?.id === openItem() && toggleMark(item.line));
on("#zoom-in", "click", () => stage.zoom(1.6));
on("#zoom-out", "click", () => stage.zoom(1 / 1.6));
on("#fit", "click", stage.fit);
on("#panes", "change", select => change({ pane: select.value }, true));
on("#slice", "input", followSlider);
on("#looks input", "input", () => { readLooks(); stage.redraw(); });

const CONTROLS = {
  arrowleft: "#previous", arrowright: "#next", escape: "#close", m: "#mark", l: "#labels",
  o: "#outlines", f: "#show-marks", "+": "#zoom-in", "=": "#zoom-in", "-": "#zoom-out", 0: "#fit",
};
const MOVES = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };

addEventListener("keydown", event => {
  const key = event.key.toLowerCase();
  if (page.hidden || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key in MOVES && event.target.matches("[type=range], select")) return;
  if (key in MOVES && event.shiftKey) {
    stage.move(...MOVES[key].map(by => 40 * by));
    stage.pointAtCenter();
  } else if (item?.slice && MOVES[key]?.[1]) {
    one("#slice").valueAsNumber -= MOVES[key][1];
    followSlider();
  } else if (key in CONTROLS) {
    one(CONTROLS[key]).click();
  } else {
    return;
  }
  event.preventDefault();
});
// After a use of the mouse, the arrow keys go on to the next image.
on("#opacity", "pointerup", () => one("#stage").focus({ preventScroll: true }));
