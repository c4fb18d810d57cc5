// What is shown. It lives in the address, so Back, Reload and bookmarks work.
const listeners = [];
const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const whole = text => /^-?\d{1,9}$/.test(text ?? "") ? Number(text) : null;

export let state = read();
export let overview;  // of the whole set, from the server
export const setOverview = latest => { overview = latest; };
export const onChange = listener => listeners.push(listener);
export const openItem = () => whole(state.item);

function follow() {
  state = read();
  listeners.forEach(listener => listener());
}
addEventListener("popstate", follow);

export function addressOf(changes) {
  const kept = Object.entries({ ...state, ...changes }).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(kept)}`;
}

// `quietly` is for steps that Back should not go through one by one.
export function change(changes, quietly = false) {
  history[quietly ? "replaceState" : "pushState"](null, "", addressOf(changes));
  follow();
}

export function sort() {
  if (state.sort) return state.sort;
  if (state.predicted) return "confused";
  if (!overview.hasPredictions) return "name";
  return state.label ? "worst" : "doubt";
}

export const show = () => overview.hasPredictions ? state.show ?? "difference" : "truth";

export const query = () => ({
  search: state.search ?? "",
  label: whole(state.label),
  predicted: whole(state.predicted),
  split: state.split ?? "",
  finding: state.finding ?? "",
  sort: sort(),
});
