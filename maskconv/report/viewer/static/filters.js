// The controls that choose and order the images.
import { marks, onMark } from "./marks.js";
import { differenceKey, element, sign, swatch } from "./pieces.js";
import { change, overview, show, sort, state } from "./state.js";

const MANY_CLASSES = 15;
const classSearch = one("#class-search");

const className = label => label === "-1" ? "ignore"
  : overview.classes.find(own => String(own.label) === label)?.name ?? "background";

function choose(key, value) {
  change({ [key]: value, ...(key === "label" && { predicted: null }) });
  showFilters(false);
}

function choice(key, value, name, figure, icon = "") {
  const button = element("button", "choice", icon, make("span", name, "title"), make("span", figure, "soft"));
  Object.assign(button.dataset, { key, value });
  button.title = name;
  button.addEventListener("click", () => choose(key, state[key] === String(value) ? null : value));
  return button;
}

function offer(list, buttons) {
  const focused = one(list).contains(document.activeElement) && document.activeElement.dataset.value;
  one(list).replaceChildren(...buttons);
  one(list).parentNode.hidden = !buttons.length;
  buttons.find(button => button.dataset.value === focused)?.focus();
}

function offerMarks() {
  offer("#by-mark", [choice("marked", 1, "Marked", number(marks.size), make("span", "★", "gold"))]);
}

export function offerFilters() {
  const { classes, kinds, splits, meanIou, busy } = overview;
  offerMarks();
  offer("#by-finding", kinds.map(own => choice("finding", own.name, own.name, number(own.files), sign(own.severity))));
  offer("#by-split", splits.map(own => choice("split", own.name, own.name, number(own.files))));
  const isEmpty = own => !own.files && own.iou === null;
  const figure = own => meanIou ? own.iou ?? "" : own.files || !busy ? number(own.files) : "";
  offer("#by-class", [...classes].sort((a, b) => isEmpty(a) - isEmpty(b)).map(own => {
    const button = choice("label", own.label, own.name, figure(own), swatch(own.color));
    button.classList.toggle("unused", isEmpty(own) && !busy);
    return button;
  }));
  one("#class-figure").textContent = meanIou ? "IoU" : "images";
  classSearch.hidden = classes.length <= MANY_CLASSES;
  searchClasses();
  showState();
}

function orders() {
  const area = state.label ? `area of ${className(state.label)}` : "labeled area";
  return [
    ["confused", "Most such pixels first", state.predicted],
    ["doubt", "Worth a second look first", overview.hasPredictions],
    ["worst", "Lowest IoU first", overview.hasPredictions],
    ["best", "Highest IoU first", overview.hasPredictions],
    ["name", "In the dataset's order", true],
    ["findings", "Findings first", true],
    ["large", `Largest ${area} first`, true],
    ["small", `Smallest ${area} first`, true],
    ["many", "Most objects first", overview.hasObjects],
    ["few", "Fewest objects first", overview.hasObjects],
  ].filter(([, , isOffered]) => isOffered).map(([value, text]) => new Option(text, value));
}

function chip(key, text) {
  const button = make("button", `${text} ×`, "active");
  button.setAttribute("aria-label", `Remove the filter ${text}`);
  button.addEventListener("click", () => choose(key, null));
  return button;
}

export function showState() {
  for (const button of all(".choice")) {
    button.setAttribute("aria-pressed", state[button.dataset.key] === button.dataset.value);
  }
  one("#search").value = state.search ?? "";
  one("#sort").replaceChildren(...orders());
  one("#sort").value = sort();
  Object.assign(one("#show"), { value: show(), hidden: !overview.hasPredictions });
  one("#key").replaceChildren(...show() === "difference" ? differenceKey(overview.differences) : []);
  const taken = state.predicted ? ` predicted as ${className(state.predicted)}` : "";
  const texts = {
    marked: "marked", finding: state.finding, split: state.split, label: className(state.label) + taken,
  };
  one("#chips").replaceChildren(
    ...Object.entries(texts).filter(([key]) => state[key]).map(([key, text]) => chip(key, text)));
}

function searchClasses() {
  all("#by-class .choice").forEach(button => { button.hidden = !matches(button.title, classSearch); });
}

// In a narrow window, the filters lie over the grid.
function showFilters(isOpen) {
  one("#open-filters").setAttribute("aria-expanded", isOpen);
}

onMark(() => { offerMarks(); showState(); });
on("#class-search", "input", searchClasses);
on("#search", "input", input => change({ search: input.value }, true));
on("#sort", "change", select => change({ sort: select.value }));
on("#show", "change", select => change({ show: select.value }));
on("#open-filters", "click", button => showFilters(button.getAttribute("aria-expanded") !== "true"));
