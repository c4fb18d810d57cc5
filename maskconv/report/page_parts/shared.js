"use strict";
// For the report and the viewer. Users' text is only ever set as text here, never as HTML.
const one = (selector, within = document) => within.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const on = (selector, event, act) =>
  all(selector).forEach(element => element.addEventListener(event, () => act(element)));
const make = (tag, textContent = "", className = "") =>
  Object.assign(document.createElement(tag), { textContent, className });
const matches = (text, search) => text.toLowerCase().includes(search.value.trim().toLowerCase());
const number = value => value.toLocaleString("en");

async function copy(button, text) {
  let copied = true;
  try {
    await navigator.clipboard.writeText(text);
  } catch {  // A page that is served over plain HTTP has no `clipboard`.
    const field = make("textarea", text);
    button.after(field);
    field.select();
    copied = document.execCommand("copy");
    field.remove();
    button.focus();
  }
  button.dataset.label ??= button.textContent;
  button.textContent = copied ? "Copied" : "Could not copy";
  setTimeout(() => { button.textContent = button.dataset.label; }, 1500);
}

// Plain text and code come in turn.
const prose = pieces => pieces.map((piece, n) => n % 2 ? make("code", piece) : piece);

function copyable(command) {
  const box = make("div", "", "copyable"), button = make("button", "Copy");
  button.setAttribute("aria-label", "Copy the command");
  button.addEventListener("click", () => copy(button, command));
  const line = make("pre");  // It breaks only between words.
  command.split(" ").forEach((word, n) => line.append(n ? " " : "", make("span", word)));
  box.append(line, button);
  return box;
}

function inflated(base64, format) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format));
}

function enableTables() {
  on(".sort", "click", button => {
    const head = button.parentNode, body = one("tbody", head.closest("table"));
    const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    all("th", head.parentNode).forEach(other => other.removeAttribute("aria-sort"));
    head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const cell = row => row.cells[head.cellIndex];
    const value = row => parseFloat(cell(row).dataset.value ?? cell(row).textContent.replaceAll(",", ""));
    const byName = (a, b) =>
      sign * cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
    // A class that occurs nowhere has no place among the small ones.
    const isLast = row => isNaN(value(row)) || (head.cellIndex > 0 && row.matches(".empty"));
    const byValue = (a, b) => isLast(a) - isLast(b) || sign * (value(a) - value(b));
    body.append(...[...body.rows].sort(head.matches(".name") ? byName : byValue));
  });

  on(".class-search", "input", search => {
    const rows = all("tbody tr", search.closest(".sortable"));
    rows.forEach(row => { row.hidden = !matches(one(".name", row).textContent, search); });
    const shown = rows.filter(row => !row.hidden).length;
    one("[role=status]", search.parentNode).textContent = `${shown} of ${rows.length} classes`;
  });
}

function closeOnClickOutside(dialog) {
  dialog.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
  });
}

