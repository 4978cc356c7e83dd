// Small helpers of the report.
const byId = (id) => document.getElementById(id);
const embedded = (id) => JSON.parse(byId(id).textContent);
const count = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${count(number)} ${number === 1 ? noun : `${noun}s`}`;
const isFault = (flag) => flag.direction !== 0;
const GLYPHS = { better: "▲", worse: "▼", higher: "↑", lower: "↓" };

/** A score as the tables show it. */
function figure(value, metric) {
  if (value === null) return "–";
  return Math.abs(value) < 1e6 ? value.toFixed(metric.decimals) : value.toExponential(2);
}

/** A system's mark: a letter of its own, as well as a colour. */
function badge(system) {
  const mark = element("span", `badge tone${system % TONES}`, String.fromCharCode(65 + system));
  mark.ariaHidden = "true";
  return mark;
}

/** Give a menu its [value, label] pairs, and return the value that it then has: the wanted one, or the first. */
function offer(select, choices, wanted) {
  const signature = JSON.stringify(choices);
  if (select.offered !== signature) {
    select.offered = signature;
    select.replaceChildren();
    for (const [value, label] of choices) select.add(new Option(label, value));
    select.parentElement.hidden = choices.length < 2;
  }
  select.selectedIndex = Math.max(0, choices.findIndex(([value]) => value === wanted));
  return select.value;
}
