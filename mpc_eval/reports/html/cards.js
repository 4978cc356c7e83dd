// One conversation: its context with reply links, the reference, and the systems' replies side by side.
const FEW_TURNS = 4;
const MAX_LANES = 12;
const LABEL_LEADS = { act: "", speaker: "by ", addressee: "to " };

function card(row, view) {
  const { legend, metric, system, against } = view;
  const title = `${legend.noun === "row" ? "Row" : "Dialogue"} ${count(row.row)}`;
  const heading = element(
    "h3",
    "",
    linkTo({ row: row.row, ...view.kept }, title),
    row.id && element("span", "muted", " · id ", marked(row.id, view.query)),
  );
  const gap = view.gap(row);
  if (gap !== null) {
    const names = `${legend.systems[system]} − ${legend.systems[against]}`;
    heading.append(element("span", "muted", ` · ${names} in ${metric.title}: ${gap > 0 ? "+" : ""}${figure(gap, metric)}`));
  }
  const shared = new Set(fold((row.references ?? []).join(" ")).split(WORD).filter((_, at) => at % 2));
  const columns = view.systems.map((each) => column(row, each, view, shared));
  const made = element("article", "card", heading, foldedThread(row, view), element("div", "replies", columns));
  made.tabIndex = -1;
  return made;
}

/** One system's reply; or its replies, if it has several runs or wrote the whole conversation. */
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
  const scoreIn = (place) => (reply.scores ? reply.scores[place] : row.scores[place][reply.system]);
  const own = reply.scores ? scoreIn(view.place) : null;
  const head = element(
    "p",
    "said",
    reply.run && element("span", "number", `run ${reply.run}`),
    reply.by && element("b", "", marked(reply.by, query)),
    own !== null && element("span", "score", figure(own, view.metric)),
  );
  const guesses = Object.keys(LABEL_LEADS).filter((label) => reply[label]).map((label) => guess(row, reply, label, query));
  const aside = (kind, title, text) => element("div", `aside ${kind}`, element("b", "", title), passage(text, query));
  const reasons = (reply.reasons ?? []).map(([place, text]) => {
    const metric = legend.metrics[place];
    return aside("reason", `${metric.title} ${figure(scoreIn(place), metric)}`, text);
  });
  return element(
    "div",
    view.picks(reply) ? "utterance picked" : "utterance",
    head.hasChildNodes() && head,
    passage(reply.text, query, shared),
    guesses.length && element("p", "said", guesses),
    reply.removed?.map(([kind, text]) => aside("removed", `Removed before scoring: ${kind}`, text)),
    reasons,
  );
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

/** The context, of which `turns` are shown, and then the gold reply. */
function thread(row, turns, query) {
  const people = [...new Set([...(row.turns ?? []), row].map((turn) => fold(turn.speaker)))];
  const said = (number, { speaker, addressee, to, act }) =>
    element(
      "p",
      "said",
      element("span", "number", number),
      speaker && element("b", `tone${people.indexOf(fold(speaker)) % TONES}`, marked(speaker, query)),
      addressee && element("span", "muted", "to ", marked(addressee, query)),
      to && element("span", "muted", `↩ reply to ${to}`),
      act && element("span", "chip", marked(act, query)),
    );
  const gutters = links(turns, row);
  const items = turns.map((turn, index) => {
    const skipped = turn.n - (turns[index - 1]?.n ?? 0) - 1;
    const body = element("div", "", said(String(turn.n), turn), passage(turn.text, query));
    if (skipped) body.firstChild.append(element("span", "score", `${count(skipped)} above not shown`));
    return element("li", turn.n === row.to ? "answered" : "", gutters[index], body);
  });
  const references = (row.references ?? []).map((text) => passage(text, query));
  if (references.length || row.speaker || row.act || row.persona || row.to) {
    const persona = row.persona && element("details", "", element("summary", "", "Persona"), passage(row.persona, query));
    if (persona) persona.open = Boolean(persona.querySelector("mark"));
    const more = row.moreReferences && element("p", "muted", `and ${count(row.moreReferences)} more references`);
    const gold = element("div", "", said(references.length ? "Reference" : "Next", row), references, more, persona);
    items.push(element("li", "gold", gutters[turns.length], gold));
  }
  return element("ol", "thread", items);
}

function passage(text, query, shared) {
  return text.trim() ? element("p", "text", marked(text, query, shared)) : element("p", "text muted", "(empty)");
}

/**
 * The pieces of reply links beside each turn and the gold reply. Each answered turn has a lane that runs down to its
 * last answer. Borders draw them, so they follow the text however it wraps.
 */
function links(turns, row) {
  const all = [...turns, row];
  const lastAnswers = new Map(all.map((turn, index) => [turn.to, index]));
  const gutters = all.map(() => element("span", "links"));
  const ends = [];
  turns.forEach((parent, start) => {
    const end = lastAnswers.get(parent.n);
    const free = ends.findIndex((taken) => taken < start);
    const lane = free < 0 ? ends.length : free;
    if (end === undefined || lane >= MAX_LANES) return;
    ends[lane] = end;
    for (let index = start; index <= end; index++) {
      const kinds = [index > start && "up", index < end && "down", (index === start || all[index].to === parent.n) && "across"];
      for (const kind of kinds.filter(Boolean)) {
        gutters[index].append(placed(element("i", index === start ? `${kind} source` : kind), { width: `${10 + 7 * lane}px` }));
      }
    }
  });
  for (const gutter of gutters) {
    gutter.ariaHidden = "true";
    gutter.style.width = `${ends.length ? 7 + 7 * ends.length : 0}px`;
  }
  return gutters;
}
