// The three screens (welcome, item and end), the keyboard, and saving and loading a file.
const TAB_RATER = `${PREFIX}tab`;
const MAX_FILE_BYTES = 50_000_000;
const TWO_COLUMNS = matchMedia("(min-width: 901px)");
const byId = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en");

let progress = null;
let position = 0; // the index of the item; one past the last is the end screen
let active = 0; // the index of the question that the keyboard answers
let typed = ""; // the start of a rating that needs two keys, such as 10 or -2

function showScreen(id) {
  for (const screen of ["welcome", "rating", "end"]) byId(screen).hidden = screen !== id;
  byId("tools").hidden = byId("progress").hidden = id === "welcome";
}

function welcome() {
  progress = null;
  attempt(() => sessionStorage.removeItem(TAB_RATER));
  showScreen("welcome");
  const buttons = Progress.all().map((each) => {
    const button = element("button", "", "Continue as ", element("bdi", "", each.rater.name), ` (${number(each.rated)} rated)`);
    return Object.assign(button, { onclick: () => begin(each) });
  });
  byId("returning").replaceChildren(...buttons);
  byId("position").textContent = document.title;
  byId("count").textContent = byId("name").value = "";
  byId("problem").hidden = true;
  byId("name").focus();
}

function firstUnrated() {
  const index = study.items.findIndex((item) => !progress.isRated(item));
  return index < 0 ? study.items.length : index;
}

function begin(chosen) {
  progress = chosen;
  attempt(() => sessionStorage.setItem(TAB_RATER, progress.rater.name));
  byId("switch").replaceChildren(element("bdi", "", progress.rater.name));
  const last = study.items.findIndex((item) => item.code === progress.rater.at);
  goTo(last < 0 ? firstUnrated() : last);
}

function goTo(index) {
  if (index < 0 || index > study.items.length) return;
  position = index;
  const item = study.items[position];
  progress.remember({ at: item?.code });
  showScreen(item ? "rating" : "end");
  byId("saved").textContent = "";
  if (item) {
    drawItem(false);
    const asked = askedOf(item);
    byId("questions").replaceChildren(...asked.map((criterion, place) => questionBox(criterion, (value) => answer(place, value))));
    active = Math.max(0, asked.findIndex((criterion) => progress.rating(item, criterion) === undefined));
  }
  typed = "";
  refresh();
  window.scrollTo(0, 0);
  byId("questions").scrollTo(0, 0);
  // Where the questions are beside the item, or the context has just been read, the rater starts at the reply.
  if (item && (TWO_COLUMNS.matches || hasSameContext())) document.querySelector(".reply")?.scrollIntoView({ block: "nearest" });
  focusQuestion();
}

function hasSameContext() {
  return study.items[position - 1]?.context === study.items[position]?.context;
}

function drawItem(expanded) {
  const expand = () => {
    drawItem(true);
    focusQuestion();
  };
  byId("item").replaceChildren(...itemNodes(study.items[position], hasSameContext(), expanded, expand));
}

function focusQuestion() {
  const field = byId("questions").children[active]?.querySelector("input");
  const onPhone = matchMedia("(hover: none)").matches; // where a keyboard would cover the item
  const target = position === study.items.length ? byId("end") : (!onPhone && field) || byId("item");
  target.focus({ preventScroll: true });
  target.select?.();
}

/** Update everything that depends on the answers. */
function refresh() {
  const [item, total, rated] = [study.items[position], study.items.length, progress.rated];
  byId("position").textContent = item ? `Item ${number(position + 1)} of ${number(total)}` : "End";
  byId("count").textContent = `${number(rated)} rated`;
  byId("progress").value = rated;
  byId("storage").hidden = progress.unstored.size === 0;
  byId("end-title").textContent = rated === total ? "You have rated every item" : `Items rated: ${number(rated)} of ${number(total)}`;
  byId("unrated").hidden = rated === total;
  if (!item) return;
  askedOf(item).forEach((criterion, place) => showAnswer(byId("questions").children[place], progress.rating(item, criterion), place === active));
  byId("back").disabled = position === 0;
  byId("next-label").textContent = progress.isRated(item) ? "Next" : "Skip";
  byId("next").classList.toggle("primary", progress.isRated(item));
}

function answer(place, value) {
  const item = study.items[position];
  progress.rate(item, askedOf(item)[place], value);
  active = place;
  typed = "";
  refresh();
}

function selectQuestion(place) {
  const box = byId("questions").children[place];
  if (!box) return false;
  active = place;
  typed = "";
  refresh();
  focusQuestion();
  if (TWO_COLUMNS.matches) box.scrollIntoView({ block: "nearest" });
  return true;
}

/** An answer selects the next question but never the next item, so that the rater sees a wrong key press. */
function answerByKey(value) {
  answer(active, value);
  selectQuestion(active + 1);
}

function typeDigit(key) {
  const starts = (text) => POINTS.filter((point) => String(point).startsWith(text));
  if (typed && !starts(typed + key).length) {
    if (POINTS.includes(Number(typed))) selectQuestion(active + 1); // 1 and then 3 are two answers
    typed = "";
  }
  const text = typed + key;
  const matches = starts(text);
  if (matches.length === 1 && String(matches[0]) === text) return answerByKey(matches[0]);
  if (matches.some((point) => String(point) === text)) answer(active, Number(text));
  typed = matches.length ? text : "";
}

/** Backspace clears the selected answer, or the one before it, which is the one that was just given. */
function clearAnswer() {
  const item = study.items[position];
  if (progress.rating(item, askedOf(item)[active]) === undefined) selectQuestion(active - 1);
  answer(active, undefined);
}

/** The key in lower case. On a layout without Latin letters or plain digits, its position on the keyboard counts. */
function keyOf(event) {
  const physical = /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  return (/^[a-z0-9=-]$/i.test(event.key) ? event.key : (physical ?? event.key)).toLowerCase();
}

function actionOf(key, target) {
  const inField = target.matches("input");
  const anywhere = { s: save, u: () => goTo(firstUnrated()) };
  if (!inField) Object.assign(anywhere, { arrowleft: () => goTo(position - 1), arrowright: () => goTo(position + 1) });
  if (position === study.items.length) return anywhere[key];
  const actions = { ...anywhere, e: () => byId("expand")?.click() };
  if (!target.matches("button")) actions.enter = () => ((inField || typed) && selectQuestion(active + 1)) || goTo(position + 1);
  if (byId("questions").children.length > 1) {
    Object.assign(actions, { arrowup: () => selectQuestion(active - 1), arrowdown: () => selectQuestion(active + 1) });
  }
  if (inField) return actions[key];
  if (study.scale && /^[0-9-]$/.test(key)) return () => typeDigit(key);
  const choice = !study.scale && { a: "A", b: "B", t: "tie", "=": "tie" }[key];
  return choice ? () => answerByKey(choice) : { ...actions, backspace: clearAnswer, delete: clearAnswer }[key];
}

function save() {
  const name = `ratings-${study.id}-${progress.rater.name.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-")}.json`;
  const address = URL.createObjectURL(new Blob([progress.file()], { type: "application/json" }));
  Object.assign(element("a"), { href: address, download: name }).click();
  progress.changedSinceSaved = false;
  byId("saved").textContent = `Look for ${name} among your downloads.`;
  focusQuestion();
}

async function load() {
  const [file] = byId("file").files;
  try {
    if (file) begin(Progress.load(file.size > MAX_FILE_BYTES ? "" : await file.text()));
  } catch (error) {
    Object.assign(byId("problem"), { textContent: error.message, hidden: false });
  }
  byId("file").value = "";
}

document.addEventListener("keydown", (event) => {
  if (!progress || event.altKey || !event.key) return;
  const key = keyOf(event);
  // Ctrl+S would save the page itself, without the ratings.
  const action = event.ctrlKey || event.metaKey ? key === "s" && save : actionOf(key, event.target);
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
// After a click with the mouse, Enter goes to the next item instead of pressing that button again.
document.addEventListener("click", (event) => progress && event.detail && event.target.closest("button") && focusQuestion());
window.addEventListener("storage", (event) => {
  for (const each of Progress.all()) each.read(event.key);
  if (progress) refresh();
});
window.addEventListener("beforeunload", (event) => {
  if (Progress.all().some((each) => each.unstored.size && each.changedSinceSaved)) event.preventDefault();
});
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  begin(Progress.of(byId("name").value));
};
byId("back").onclick = byId("end-back").onclick = () => goTo(position - 1);
byId("next").onclick = () => goTo(position + 1);
byId("unrated").onclick = () => goTo(firstUnrated());
byId("save").onclick = byId("end-save").onclick = save;
byId("switch").onclick = welcome;
byId("load").onclick = () => byId("file").click();
byId("file").onchange = load;

byId("no-script").hidden = true;
const tabRater = attempt(() => sessionStorage.getItem(TAB_RATER));
if (tabRater) begin(Progress.of(tabRater));
else welcome();
