// The images that a person has marked, and the lists of names to download.
import { ask } from "./server.js";
import { query, state } from "./state.js";

const key = `maskconv marks ${document.body.dataset.folder}`;
const listeners = [];
const stored = () => new Set(JSON.parse(localStorage.getItem(key) ?? "[]"));

export let marks = stored();  // each image's lines in a list
export const onMark = listener => listeners.push(listener);
export const fullQuery = () => ({ ...query(), marked: state.marked ? [...marks] : null });

function follow() {
  marks = stored();
  listeners.forEach(listener => listener());
}
addEventListener("storage", follow);  // Another tab has changed them.

function keep() {
  localStorage.setItem(key, JSON.stringify([...marks]));
  follow();
}

export function toggleMark(line) {
  if (!marks.delete(line)) marks.add(line);
  keep();
}

function download(name, lines) {
  // With the BOM, the file is read as UTF-8 whatever --encoding says.
  const file = new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/plain" });
  Object.assign(make("a"), { href: URL.createObjectURL(file), download: name }).click();
}

export function describeLists(shown) {
  const offer = (button, text, total) =>
    Object.assign(one(button), { textContent: `${text} (${number(total)})`, disabled: !total });
  offer("#download-marked", "Download the marked", marks.size);
  offer("#download-shown", "Download all that are shown", shown);
  one("#clear-marks").disabled = !marks.size;
}

on("#download-marked", "click", () => download("marked.txt", [...marks].sort()));
on("#download-shown", "click", async () => download("shown.txt", await ask("lines", fullQuery())));
on("#clear-marks", "click", () => {
  if (!confirm(`Remove ${number(marks.size)} marks?`)) return;
  marks.clear();
  keep();
});
