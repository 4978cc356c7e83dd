"use strict";

const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const count = (number) => number.toLocaleString("en");
const fixed = (value) => (value === null ? "–" : value.toFixed(2));
const GLYPHS = { better: "▲", worse: "▼", higher: "↑", lower: "↓" };
const SHAPES = ["●", "■", "◆", "✚", "★", "✖"];

/** Strings among the children become text nodes, so that no user's text is ever parsed as HTML. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

function placed(made, style) {
  Object.assign(made.style, style);
  return made;
}

/** A system's mark: a shape as well as a colour. */
function shape(system) {
  const mark = element("span", `shape tone${system % SHAPES.length}`, SHAPES[system % SHAPES.length]);
  mark.ariaHidden = "true";
  return mark;
}

/** A menu with nothing to choose is hidden. */
function fill(select, labels, onChange) {
  for (const label of labels) select.add(new Option(label));
  select.parentElement.hidden = labels.length === 0;
  select.addEventListener("change", onChange);
  return select;
}
