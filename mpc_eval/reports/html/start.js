// The controls of the figures that are plain HTML, and the start of everything.
if (byId("baseline")) {
  const menu = byId("baseline");
  bind(menu, "baseline");
  painters.push((settings) => {
    menu.value = settings.get("baseline");
    menu.selectedIndex = Math.max(0, menu.selectedIndex);
    document.querySelectorAll(".baseline").forEach((panels, place) => (panels.hidden = place !== menu.selectedIndex));
  });
}
if (byId("acts")) {
  for (const choice of document.getElementsByName("cells")) bind(choice, "cells");
  painters.push((settings) => (byId(settings.get("cells") === "shares" ? "as-shares" : "as-counts").checked = true));
}
// A browser prints nothing of a closed <details>.
let openedForPrint = [];
addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll(".print-open:not([open])")];
  for (const each of openedForPrint) each.open = true;
});
addEventListener("afterprint", () => {
  for (const each of openedForPrint) each.open = false;
});
const rowLegend = embedded("row-legend");
startSlices(embedded("slice-data"), rowLegend);
startBrowser(rowLegend, embedded("row-data"));
startAddress();
