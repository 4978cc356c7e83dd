"use strict";

/** Create an element. Strings among the children become text nodes, so a user's text is never parsed as HTML. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.flat(Infinity)) {
    if (child) made.append(child);
  }
  return made;
}

function placed(made, style) {
  Object.assign(made.style, style);
  return made;
}
