// The page follows its address, and the checks that are still running.
import { offerFilters, showState } from "./filters.js";
import { focusCard, setIds } from "./grid.js";
import { forgetItems, showItem } from "./item.js";
import { describeLists, fullQuery, onMark } from "./marks.js";
import { counted, element, findingCard, sign } from "./pieces.js";
import { ask, fetched } from "./server.js";
import { change, onChange, openItem, overview, setOverview, show } from "./state.js";

const POLL = 400;
let ids = [], listed = {}, shownFilters, lastItem = null;

async function follow() {
  const query = fullQuery(), isOpen = openItem() !== null;
  if (!isOpen) showState();
  const wanted = { filters: JSON.stringify([{ ...query, marked: !query.marked }, show()]), version: overview.version };
  // While one image is open, the images before and after it stay the same.
  const isStale = wanted.version !== listed.version && !(isOpen && lastItem !== null);
  if (wanted.filters !== listed.filters || isStale) {
    listed = wanted;
    const answer = await ask("list", query);
    if (listed !== wanted) return;
    ids = answer;
    one("#browse").inert = openItem() !== null;
    setIds(ids, wanted.filters === shownFilters);
    shownFilters = wanted.filters;
    showCount();
  }
  showPage();
}

function showPage() {
  const id = openItem(), before = lastItem;
  lastItem = id;
  one("#item").hidden = id === null;
  one("#browse").inert = id !== null;
  if (id !== null) {
    if (before === null) one("#stage").focus();
    showItem(ids);
  } else if (before !== null) {
    forgetItems();  // A file that is corrected meanwhile is then read again.
    focusCard(ids.indexOf(before));
  }
}

function showCount() {
  const all = counted(overview.total, "image");
  one("#count").textContent = ids.length === overview.total ? all : `${number(ids.length)} of ${all}`;
  one("#nothing").hidden = ids.length > 0;
  one("#nothing").textContent = overview.busy
    ? "No image fits so far. The checks are still running." : "No image fits these filters.";
  describeLists(ids.length);
}

function showProgress({ busy, checked }) {
  const isCounting = checked && checked < overview.total;
  if (busy) {
    one("#progress").textContent = isCounting ? `${busy} ${number(checked)} of ${number(overview.total)}…` : `${busy}…`;
    return;
  }
  const severities = [...overview.kinds, ...overview.general].map(own => own.severity);
  const worst = ["error", "warning"].find(severity => severities.includes(severity));
  const verdict = worst ? [sign(worst), worst === "error" ? " Errors found" : " Warnings found"] : ["No faults found"];
  one("#progress").replaceChildren(...verdict);
}

async function showOverview() {
  const { general, notes, meanIou } = overview;
  one("#open-about").textContent = `About${general.length ? ` (${counted(general.length, "finding")})` : ""}`;
  one("#about .content").replaceChildren(
    ...general.map(findingCard), ...notes.map(pieces => element("p", "", ...prose(pieces))));
  Object.assign(one("#open-scores"), { hidden: !meanIou, textContent: `Scores: IoU ${meanIou}` });
  offerFilters();
  forgetItems();
  await follow();
  showCount();
  showProgress(overview);
}

async function showScores() {
  // The server's template has escaped every name in it.
  one("#all-scores .content").innerHTML = await (await fetched("scores")).text();
  enableTables();
  on("#score-table .link, #matrix button", "click", button => {
    const [label, predicted] = button.value.split(">");
    one("#all-scores").close();
    change({ label, predicted, sort: null });
  });
  one("#all-scores").showModal();
}

all("dialog").forEach(closeOnClickOutside);
on("#open-scores", "click", showScores);
on("#open-about", "click", () => one("#about").showModal());
on("#open-lists", "click", () => one("#lists").showModal());
onMark(() => describeLists(ids.length));

setOverview(await ask("overview"));
onChange(follow);
await showOverview();
while (overview.busy) {
  await new Promise(resolve => setTimeout(resolve, POLL));
  const progress = await ask("progress");
  if (progress.busy && progress.version === overview.version) {
    showProgress(progress);
    continue;
  }
  setOverview(await ask("overview"));
  await showOverview();
}
