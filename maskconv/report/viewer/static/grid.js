// The grid. Only the cards near the window exist, however many images there are.
import { marks, onMark, toggleMark } from "./marks.js";
import { element, sign } from "./pieces.js";
import { ask } from "./server.js";
import { addressOf, change, query, show } from "./state.js";

const GAP = 12, CAPTION = 46, SETTLED = 60;
const scroller = one("#scroller"), grid = one("#grid");
const cards = new Map();  // by id
let ids = [], layout, timer, current = 0;  // the position of the card that Tab stops at

export function thumbnail(id, kind = show(), label = query().label) {
  return `thumbnails/${id}?show=${kind}${label === null ? "" : `&label=${label}`}`;
}

export function setIds(latest, keepsPlace) {
  ids = latest;
  if (!keepsPlace) {
    scroller.scrollTop = current = 0;
    cards.clear();
    grid.replaceChildren();
  }
  cards.forEach(card => { card.answer = null; });
  arrange();
  fill();
}

export function focusCard(position) {
  current = Math.max(0, Math.min(position, ids.length - 1));
  arrange();
  const top = Math.floor(current / layout.columns) * layout.rowHeight;
  const lowest = top + layout.rowHeight + GAP - scroller.clientHeight;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, lowest));
  arrange();
  cards.get(ids[current])?.link.focus({ preventScroll: true });
}

function newCard(id) {
  const image = Object.assign(make("img"), { alt: "", decoding: "async" });
  const name = make("span", "", "title"), details = make("span", "", "details");
  const link = element("a", "", image, name, details), star = make("button", "★", "star");
  const box = element("div", "tile", link, star);
  const card = { id, box, link, image, name, details, star };
  link.href = addressOf({ item: id });
  star.tabIndex = -1;
  link.addEventListener("click", event => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    change({ item: id });
  });
  star.addEventListener("click", () => card.line && toggleMark(card.line));
  grid.append(box);
  return card;
}

function arrange() {
  const room = grid.clientWidth;
  const columns = Math.max(2, Math.floor((room + GAP) / (230 + GAP)));
  const width = (room + GAP) / columns - GAP, rowHeight = Math.round(width * 0.75) + CAPTION + GAP;
  layout = { columns, rowHeight };
  grid.style.height = `${Math.ceil(ids.length / columns) * rowHeight}px`;
  const first = Math.max(0, Math.floor(scroller.scrollTop / rowHeight) - 1) * columns;
  const rows = Math.ceil((scroller.scrollTop + scroller.clientHeight) / rowHeight) + 1;
  const near = ids.slice(first, rows * columns), wanted = new Set(near);
  for (const [id, card] of cards) {
    if (wanted.has(id)) continue;
    card.image.removeAttribute("src");  // This ends its request.
    card.box.remove();
    cards.delete(id);
  }
  const stop = current >= first && current < first + near.length ? current : first;
  near.forEach((id, n) => {
    if (!cards.has(id)) cards.set(id, newCard(id));
    const card = cards.get(id), position = first + n;
    const x = position % columns * (width + GAP), y = Math.floor(position / columns) * rowHeight;
    card.position = position;
    card.link.tabIndex = position === stop ? 0 : -1;
    card.box.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${rowHeight - GAP}px`;
  });
  // Nothing is drawn for the cards that only fly past.
  clearTimeout(timer);
  timer = setTimeout(fill, SETTLED);
}

async function fill() {
  if (one("#browse").inert) return;
  const empty = [...cards.values()].filter(card => !card.answer).sort((a, b) => a.position - b.position);
  if (!empty.length) return;
  const answer = ask("cards", { query: query(), ids: empty.map(card => card.id) });
  for (const card of empty) {
    card.answer = answer;
    if (card.image.getAttribute("src") !== thumbnail(card.id)) card.image.src = thumbnail(card.id);
  }
  (await answer).forEach(({ name, line, split, kinds, figure }, n) => {
    const card = empty[n], [rule, severity] = kinds[0] ?? [];
    if (card.answer !== answer) return;  // A newer one is there, or on its way.
    const more = kinds.length > 1 ? ` +${kinds.length - 1}` : "";
    card.line = line;
    card.name.textContent = card.link.title = name;
    card.details.textContent = [split, figure].filter(Boolean).join(" · ");
    card.star.setAttribute("aria-label", `Mark ${name}`);
    one(".tag", card.link)?.remove();
    if (rule) card.link.append(element("span", "tag", sign(severity), ` ${rule}${more}`));
  });
  showMarks();
}

function showMarks() {
  cards.forEach(card => card.star.setAttribute("aria-pressed", marks.has(card.line)));
}

onMark(showMarks);
scroller.addEventListener("scroll", arrange, { passive: true });
new ResizeObserver(arrange).observe(scroller);
grid.addEventListener("keydown", event => {
  const card = [...cards.values()].find(own => own.box.contains(event.target));
  if (!card || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key.toLowerCase() === "m") return card.star.click();
  const { columns, rowHeight } = layout;
  const page = columns * Math.max(1, Math.floor(scroller.clientHeight / rowHeight));
  const by = {
    ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns,
    PageUp: -page, PageDown: page, Home: -ids.length, End: ids.length,
  }[event.key];
  if (!by) return;
  event.preventDefault();
  focusCard(card.position + by);
});
// On a new page and after a filter, no card has the focus yet.
addEventListener("keydown", event => {
  if (one("#browse").inert || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!event.key.startsWith("Arrow") || !event.target.matches("body, #scroller, #filters button")) return;
  event.preventDefault();
  const stop = [...cards.values()].find(card => card.link.tabIndex === 0);
  if (stop) focusCard(stop.position);
});
