on(".copy", "click", button => copy(button, one("pre", button.parentNode).textContent));

// A chosen file shows its picture, or else the command that shows it.
document.addEventListener("click", ({ target }) => {
  const button = target.closest(".choose");
  if (!button) return;
  const frame = all("[data-file]").find(frame => frame.dataset.file === button.textContent);
  if (frame) return enlarge(frame, button);
  all(".how").forEach(other => other.remove());
  const how = make("div", "This page has no picture of it. This command shows it:", "how soft");
  how.append(copyable(button.dataset.command));
  button.parentNode.append(how);
  how.scrollIntoView({ block: "nearest" });
});

// A list is one stop for Tab, and the arrow keys go through its files.
document.addEventListener("keydown", event => {
  const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!by || !event.target.matches(".choose")) return;
  const buttons = all(".choose", event.target.closest("ul"));
  buttons[buttons.indexOf(event.target) + by]?.focus();
  event.preventDefault();
});

function line({ place, pieces, command }, position) {
  const item = make("li"), name = make("code", place, "place"), button = make("button", "", "choose");
  button.dataset.command = command;
  button.tabIndex = position ? -1 : 0;
  if (command) button.append(name);
  item.append(command ? button : name, " ", ...prose(pieces));
  return item;
}

async function unpack(packed) {
  const rows = await new Response(inflated(packed, "gzip")).json();
  return rows.map(([place, pieces, command, facts]) => ({ place, pieces, command, facts }));
}

// A long list of files is packed. Its `narrow` takes a function that chooses among the rows.
for (const list of all(".files[data-rows]")) {
  const search = one("input", list), more = one(".more", list), lines = one("ul", list);
  const names = one(".copy-names", list);
  let unpacked, shown = lines.children.length, choose = rows => rows;
  const found = async () => {
    unpacked ??= unpack(list.dataset.rows);
    return choose(await unpacked).filter(row => matches(row.place, search));
  };
  const show = async most => {
    const rows = await found();
    shown = Math.min(most, rows.length);
    lines.replaceChildren(...rows.slice(0, shown).map(line));
    lines.tabIndex = 0;
    more.setAttribute("aria-disabled", shown === rows.length);
    names.setAttribute("aria-disabled", !rows.length);
    one("[role=status]", list).textContent = rows.length
      ? `${number(shown)} of ${number(rows.length)} are shown.` : "No file has that name.";
  };
  list.narrow = chooser => { choose = chooser; return show(500); };
  search.addEventListener("input", () => show(500));
  more.addEventListener("click", () => show(shown + 500));
  names.addEventListener("click", async () => {
    const places = new Set((await found()).map(row => row.place));
    if (places.size) copy(names, [...places].join("\n"));
  });
}

on(".switch input", "change", chosen => {
  document.body.dataset.view = chosen.value;
  all(".switch input").forEach(input => { input.checked = input.value === chosen.value; });
});

const dialog = one("dialog");
let enlarged, opener;
function enlarge(frame, from = frame) {
  enlarged = frame;
  opener = from;
  const large = make("div", "", frame.className);
  large.style.cssText = frame.style.cssText;
  large.append(...all("img", frame).map(image => image.cloneNode()));
  one("#large").replaceChildren(large);
  one("#enlarged").textContent = frame.dataset.title;
  const chips = all(".chip", frame.closest(".pair") ?? frame.parentNode);
  one("#large-legend").replaceChildren(...chips.map(chip => chip.cloneNode(true)));
  if (!dialog.open) dialog.showModal();
}
function step(by) {
  const isShown = frame => Boolean(frame.offsetParent);
  const frames = all("button.frame").filter(frame => isShown(frame) === isShown(enlarged));
  const next = frames.at((frames.indexOf(enlarged) + by) % frames.length);
  enlarge(next, isShown(next) ? next : opener);
}
on("button.frame", "click", enlarge);
on("#previous", "click", () => step(-1));
on("#next", "click", () => step(1));
on("#close", "click", () => dialog.close());
dialog.addEventListener("close", () => opener.focus());
dialog.addEventListener("keydown", ({ key, target }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && target.type !== "radio") step(by);
});
closeOnClickOutside(dialog);

enableTables();

const figures = all("#gallery .gallery figure"), about = one("#gallery [role=status]");
const aboutAll = about?.textContent;
function showClass(index, sentence) {
  const has = (figure, key) => figure.dataset[key].split(" ").includes(index);
  figures.forEach(figure => { figure.hidden = index !== null && !has(figure, "shows"); });
  one(".gallery").append(...[...figures].sort((a, b) => has(b, "best") - has(a, "best")));
  all("[data-class]").forEach(marked => { marked.hidden = marked.dataset.class !== index; });
  about.textContent = sentence;
  one("#every-class").hidden = index === null;
  one("#pictures").focus();
  one("#pictures").scrollIntoView();
}
on(".show", "click", button =>
  showClass(button.value, `Pictures with ${one(".name", button.closest("tr")).textContent}.`));
on("#every-class", "click", () => showClass(null, aboutAll));

// From a class or a cell of the matrix to the files behind it.
async function showFiles(key, sentence) {
  const isCell = key?.includes(">"), sign = isCell ? -1 : 1;
  const say = value => isCell
    ? `${number(value)} such pixels; ` : `IoU ${Math.min(value, value < 1 ? 0.9999 : 1).toFixed(4)}; `;
  await one("#every-file .files").narrow(rows => key === null ? rows : rows
    .filter(row => key in row.facts)
    .sort((a, b) => sign * (a.facts[key] - b.facts[key]))
    .map(row => ({ ...row, pieces: [say(row.facts[key]) + row.pieces.join("")] })));
  one("#chosen").textContent = sentence;
  one("#all-files").hidden = key === null;
  one("#files").focus();
  one("#files").scrollIntoView();
}
const aboutAllFiles = one("#chosen")?.textContent;
on("#all-files", "click", () => showFiles(null, aboutAllFiles));
on("#score-table .link, #matrix button", "click", button => {
  const truth = button.closest("tr").cells[0].textContent;
  const predicted = one("#matrix thead tr").cells[button.parentNode.cellIndex].textContent;
  showFiles(button.value, button.value.includes(">")
    ? `The files where ${truth} is predicted as ${predicted}, with the most pixels first.`
    : `The files with ${truth}, with its lowest IoU first.`);
});
