// Small parts that several places on the page have.
const SIGNS = { error: "✖", warning: "▲", note: "●" };

export const counted = (total, noun) => `${number(total)} ${noun}${total === 1 ? "" : "s"}`;

export function element(tag, className, ...children) {
  const made = make(tag, "", className);
  made.append(...children);
  return made;
}

export function swatch(color) {
  const made = make("i", "", "swatch");
  made.style.background = color;
  return made;
}

export function sign(severity) {
  const made = make("span", SIGNS[severity], `badge ${severity}`);
  made.setAttribute("role", "img");
  made.setAttribute("aria-label", severity);
  return made;
}

export const differenceKey = differences => Object.entries(differences)
  .map(([name, color]) => element("span", "chip", swatch(`rgb(${color})`), name));

export function findingCard({ rule, severity, place, message, advice, commands }) {
  const where = place ? [make("code", place, "place"), ": "] : [];
  return element("section", `card finding ${severity}`,
    element("h3", "", sign(severity), ` ${rule}`),
    element("p", "", ...where, ...prose(message)),
    element("p", "soft", ...prose(advice)),
    ...commands.map(copyable));
}
