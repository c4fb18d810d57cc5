// Coloring one pane. The work is done for each pixel of the screen, so a huge mask costs no more,
// and an outline is thin and sharp at any zoom.
const OUTSIDE = -1, IGNORE = -1;
export const MARK = [255, 0, 255];

const packed = ([red, green, blue], alpha) => (alpha << 24 | blue << 16 | green << 8 | red) >>> 0;

export async function withSlots(layer) {
  if (!layer) return null;
  const bytes = await new Response(inflated(layer.slots, "deflate")).arrayBuffer();
  return { ...layer, slots: new (layer.regions.length <= 256 ? Uint8Array : Uint16Array)(bytes) };
}

// `x` and `y` are in an image of `size`, to which a layer of another size is stretched.
export function regionAt(layer, size, x, y) {
  const [width, height] = layer.size;
  const row = Math.floor(y * height / size[1]), column = Math.floor(x * width / size[0]);
  return layer.regions[layer.slots[row * width + column]];
}

function slotsOnScreen(layer, size, view, { width, height }) {
  const places = (length, start, own, whole) => Int32Array.from({ length }, (_, n) => {
    const place = Math.floor((start + (n + 0.5) / view.scale) * own / whole);
    return place >= 0 && place < own ? place : OUTSIDE;
  });
  const columns = places(width, view.x, layer.size[0], size[0]);
  const rows = places(height, view.y, layer.size[1], size[1]);
  const shown = new Int32Array(width * height).fill(OUTSIDE), { slots } = layer;
  for (let y = 0; y < height; y++) {
    if (rows[y] === OUTSIDE) continue;
    const from = rows[y] * layer.size[0], to = y * width;
    for (let x = 0; x < width; x++) {
      if (columns[x] !== OUTSIDE) shown[to + x] = slots[from + columns[x]];
    }
  }
  return shown;
}

// Each style has a `color`, a `fill` from 0 to 255, and whether it `hasOutline`.
function put(canvas, shown, styles) {
  const { width, height } = canvas, image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const fills = Uint32Array.from(styles, own => packed(own.color, own.fill));
  const lines = Uint32Array.from(styles, own => packed(own.color, own.hasOutline ? 255 : own.fill));
  for (let y = 0; y < height; y++) {
    const up = Math.min(2, y) * width, down = Math.min(2, height - 1 - y) * width;
    for (let x = 0, at = y * width; x < width; x++, at++) {
      const slot = shown[at];
      if (slot === OUTSIDE) continue;
      const isEdge = shown[at - up] !== slot || shown[at + down] !== slot
        || (x > 1 && shown[at - 2] !== slot) || (x < width - 2 && shown[at + 2] !== slot);
      pixels[at] = isEdge ? lines[slot] : fills[slot];
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}

const CLEAR = { color: [0, 0, 0], fill: 0, hasOutline: false };

export function paintLabels(canvas, layer, size, view, looks, marked) {
  const styles = layer.regions.map((region, slot) => {
    if (marked.has(slot)) return { color: MARK, fill: 200, hasOutline: true };
    if (!looks.hasLabels || looks.hidden.has(region.label)) return CLEAR;
    const isStressed = looks.stressed === region.label;
    if (looks.stressed !== undefined && !isStressed) return CLEAR;
    if (!looks.hasPhoto) return { color: region.color, fill: 255, hasOutline: false };
    if (region.isBlank && !isStressed) return CLEAR;
    const fill = isStressed ? Math.max(170, looks.fill) : looks.fill;
    return { color: region.color, fill, hasOutline: looks.hasOutlines };
  });
  put(canvas, slotsOnScreen(layer, size, view, canvas), styles);
}

export function paintDifference(canvas, truth, predicted, size, view, looks, colors) {
  const shown = slotsOnScreen(truth, size, view, canvas);
  const theirs = slotsOnScreen(predicted, size, view, canvas);
  const isWanted = ({ label }) => !looks.hidden.has(label) && label === (looks.stressed ?? label);
  const kindOf = (ours, other) => {
    if (ours.label === other.label || (ours.label ?? IGNORE) === IGNORE) return 0;
    if (![ours, other].some(region => !region.isBlank && isWanted(region))) return 0;
    if (ours.isBlank) return 2;
    return other.isBlank || other.label === IGNORE ? 1 : 3;
  };
  let lastOurs, lastTheirs, kind;
  for (let at = 0; at < shown.length; at++) {
    if (shown[at] === OUTSIDE || theirs[at] === OUTSIDE) {
      shown[at] = OUTSIDE;
      continue;
    }
    if (shown[at] !== lastOurs || theirs[at] !== lastTheirs) {
      lastOurs = shown[at];
      lastTheirs = theirs[at];
      kind = kindOf(truth.regions[lastOurs], predicted.regions[lastTheirs]);
    }
    shown[at] = kind;
  }
  const fill = Math.min(255, looks.fill + 60);
  const styles = colors.map(color => looks.hasLabels ? { color, fill, hasOutline: looks.hasOutlines } : CLEAR);
  put(canvas, shown, [looks.hasPhoto ? CLEAR : { ...CLEAR, fill: 255 }, ...styles]);
}

export function paintOutline(canvas, view, points, color, dashes = []) {
  const pen = canvas.getContext("2d");
  const placed = points.map(([x, y]) => [(x - view.x) * view.scale, (y - view.y) * view.scale]);
  pen.beginPath();
  placed.forEach(point => pen.lineTo(...point));
  pen.closePath();
  for (const [x, y] of placed.length < 3 ? placed : []) {
    pen.moveTo(x + 6, y);
    pen.arc(x, y, 6, 0, 2 * Math.PI);
  }
  // A dark line under it makes it show on any photo.
  for (const [strokeStyle, lineWidth, own] of [["#000a", 4, []], [color, 2, dashes]]) {
    Object.assign(pen, { strokeStyle, lineWidth }).setLineDash(own);
    pen.stroke();
  }
}
