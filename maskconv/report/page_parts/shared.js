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
  box.append(make("pre", command), button);
  return box;
}

function inflated(base64, format) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Blob([bytes]).stream().pipeThrough(new DecompressionStream(format));
}

