// One row of the test set: its context with reply links, the reference, and the systems' replies side by side.
const FEW_TURNS = 4;
const LINE_LENGTH = 40;
const LONG_COLUMN = 25; // Lines. On paper, longer replies stand below each other.
const SHORT_ASIDE = 300;
const LABEL_LEADS = { act: "", speaker: "by ", addressee: "to " };

function cardHeading(row, view) {
  const { legend, metric, system, against } = view;
  const title = `${legend.noun === "row" ? "Row" : "Conversation"} ${count(row.row)}`;
  const heading = element(
    "h3",
    "",
    linkTo({ row: row.row, ...view.kept }, title),
    row.id && element("span", "muted", " · id ", element("bdi", "", marked(row.id, view.query))),
  );
  const gap = view.gap(row);
  if (gap !== null && view.metricChosen) {
    const names = `${legend.systems[system]} − ${legend.systems[against]}`;
    heading.append(element("span", "muted", ` · ${names} in ${metric.title}: ${gap > 0 ? "+" : ""}${figure(gap, metric)}`));
  }
  return heading;
}

function card(row, view) {
  const shared = new Set(fold((row.references ?? []).join(" ")).split(WORD).filter((_, at) => at % 2));
  const columns = view.systems.map((each) => column(row, each, view, shared));
  const replies = element("div", "replies", columns);
  replies.classList.toggle("long", columns.some(({ textContent: text }) => text.length / LINE_LENGTH + text.split("\n").length > LONG_COLUMN));
  const made = element("article", "card", cardHeading(row, view), foldedThread(row, view), replies);
  made.tabIndex = -1;
  return made;
}

/** One system's reply; or its replies, if it has several runs. */
function column(row, system, view, shared) {
  const replies = row.replies.filter((reply) => reply.system === system);
  const several = replies.length > 1;
  const score = view.score(row, system);
  const head = element(
    "p",
    "said",
    element("b", "", badge(system), view.legend.systems[system]),
    score !== null && element("span", "score", `${several ? "mean " : ""}${view.metric.title} ${figure(score, view.metric)}`),
  );
  return element("div", several ? "reply several" : "reply", head, replies.map((reply) => utterance(row, reply, view, shared)));
}

function utterance(row, reply, view, shared) {
  const { query, legend } = view;
  const scoreIn = (place) => (reply.run ? reply.scores?.[place] : row.scores[place][reply.system]) ?? null;
  const head = element(
    "p",
    "said",
    reply.run && element("span", "number", `run ${reply.run}`),
    reply.flags?.map(([place]) => element("span", "chip fault", legend.flags[place].title)),
    reply.run && view.metric && element("span", "score", figure(scoreIn(view.place), view.metric)),
  );
  const guesses = Object.keys(LABEL_LEADS).filter((label) => reply[label]).map((label) => guess(row, reply, label, query));
  return element(
    "div",
    view.picks(reply) ? "utterance picked" : "utterance",
    head.hasChildNodes() && head,
    markedPassage(reply.text, query, shared),
    guesses.length && element("p", "said", guesses),
    asides(reply, view, scoreIn),
  );
}

/** What cleaning removed from a reply, and a judge's reasons. A model's reasoning and long removals start folded. */
function asides(reply, { query, legend }, scoreIn) {
  const aside = (kind, title, text, open) => {
    const made = element("details", `aside ${kind}`, element("summary", "", element("b", "", title)), markedPassage(text, query));
    made.open = open || Boolean(made.querySelector("mark"));
    return made;
  };
  const removed = reply.removed?.map(([kind, text]) => aside("removed", `Removed before scoring: ${kind}`, text, kind !== "reasoning" && text.length <= SHORT_ASIDE));
  const reasons = reply.reasons?.map(([place, text]) => aside("reason", `${legend.metrics[place].title} ${figure(scoreIn(place), legend.metrics[place])}`, text, true));
  return [removed, reasons];
}

function guess(row, reply, label, query) {
  const text = [LABEL_LEADS[label], marked(reply[label], query)];
  if (!row[label]) return element("span", "chip", text);
  return reply.right?.includes(label) ? element("span", "chip better", "✓ ", text) : element("span", "chip worse", "✗ ", text);
}

/** A long context starts folded, so that the replies stay in view: to its end, the answered turn and any hits. */
function foldedThread(row, view) {
  const turns = row.turns ?? [];
  const matters = (turn) => turn.n === row.to || view.query?.any.test(searchedText(turn));
  const few = turns.filter((turn, index) => index >= turns.length - FEW_TURNS || matters(turn));
  if (view.single || turns.length - few.length < 2) return thread(row, turns, view.query);
  const button = element("button", "unfold", `Show ${turns.length - few.length} more turns`);
  button.addEventListener("click", () => {
    button.nextSibling.replaceWith(thread(row, turns, view.query));
    button.parentElement.focus();
    button.remove();
  });
  return [button, thread(row, few, view.query)];
}

/** The context, of which `turns` are shown, and then the reference. */
function thread(row, turns, query) {
  const items = turns.map((turn, index) => {
    const skipped = turn.n - (turns[index - 1]?.n ?? 0) - 1;
    const notes = skipped && element("span", "score", `${count(skipped)} above not shown`);
    return { ...turn, notes, className: turn.n === row.to ? "answered" : "" };
  });
  const references = (row.references ?? []).map((text) => markedPassage(text, query));
  if (references.length || row.speaker || row.act || row.persona || row.to) {
    const persona = row.persona && element("details", "", element("summary", "", "Persona"), markedPassage(row.persona, query));
    if (persona) persona.open = Boolean(persona.querySelector("mark"));
    const more = row.moreReferences && element("p", "muted", `and ${count(row.moreReferences)} more references`);
    items.push({ ...row, label: references.length ? "Reference" : "Next", className: "gold", content: [references, more, persona] });
  }
  const tones = speakerTones([...(row.turns ?? []), row].map((turn) => turn.speaker));
  return turnList(items, { mark: (text) => marked(text, query), tone: (turn) => tones(turn.speaker) });
}

function markedPassage(text, query, shared) {
  return passage(text, (piece) => marked(piece, query, shared));
}
