// The view lives in the address, as #section?key=value&key=value. Controls change it, and painters draw it.
const FIGURE_SETTINGS = ["baseline", "cells", "field", "chart", "slices"];
const painters = [];

function parsed(hash) {
  const [section, query] = hash.slice(1).split(/\?(.*)/s);
  return { section, settings: new URLSearchParams(query), hasSettings: query !== undefined };
}

/** The present settings with some changed; an empty value takes one away. */
function changed(changes) {
  const { settings } = parsed(location.hash);
  for (const [key, value] of Object.entries(changes)) {
    if (value) settings.set(key, value);
    else settings.delete(key);
  }
  return settings;
}

function linkTo(settings, ...children) {
  const link = element("a", "", children);
  link.href = `#conversations?${new URLSearchParams(settings)}`;
  return link;
}

/** Steps with the same `series`, such as the letters of one search, are one step for Back. */
function go(section, settings, series = null) {
  const address = new URL(location.href);
  address.hash = `${settings}` ? `${section}?${settings}` : section;
  const replaces = address.href === location.href || (series && history.state?.series === series);
  history[replaces ? "replaceState" : "pushState"]({ series }, "", address);
  paint();
}

function paint() {
  const { settings } = parsed(location.hash);
  for (const painter of painters) painter(settings);
}

/** Tie a control to a key of the address. `resets` are the settings that a change of it outdates. */
function bind(control, key, resets = {}) {
  const typed = control.type === "search";
  control.addEventListener(typed ? "input" : "change", () => {
    go(control.closest("section").id, changed({ ...resets, [key]: control.value }), typed ? key : null);
  });
}

function reveal(section) {
  const turn = section === "conversations" && document.querySelector(".current");
  const target = turn || byId(section);
  if (!target) return;
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: "start" });
}

/** A link to a section keeps the whole view. One that opens conversations keeps the state of the figures. */
function follow(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  const { section, settings, hasSettings } = parsed(link.hash);
  for (const [key, value] of parsed(location.hash).settings) {
    if (!hasSettings || FIGURE_SETTINGS.includes(key)) settings.set(key, value);
  }
  go(section, settings);
  reveal(section);
}

function startAddress() {
  // Where the reader has been before, the browser restores the scroll position itself.
  const arrive = () => {
    paint();
    if (history.state) return;
    reveal(parsed(location.hash).section);
    history.replaceState({}, "");
  };
  document.addEventListener("click", follow);
  addEventListener("popstate", arrive);
  arrive();
}
