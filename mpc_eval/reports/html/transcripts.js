// One whole conversation: for each system a strip, and its turns with their flags.
const ALL_TURNS = 200;
const NEIGHBOURS = 10;
const FEW_PICKS = 2;
const FEW_NAMES = 5;
const RELATED_WORDS = { echo: "repeats turn", unanswered: "question in turn" };

/** Index the turns and flags of each transcript. All turns become the row's `replies`, which search and filters read. */
function prepareTranscripts(row, legend) {
  row.transcripts.forEach((transcript, index) => {
    const flags = Object.entries(transcript.flags ?? {}).flatMap(([place, found]) =>
      found.map(([n, related]) => ({ ...legend.flags[place], place: Number(place), n, related })),
    );
    const flagsOf = new Map();
    for (const flag of flags) flagsOf.set(flag.n, [...(flagsOf.get(flag.n) ?? []), flag]);
    const faults = [...new Set(flags.filter(isFault).map(({ n }) => n))].sort((a, b) => a - b);
    Object.assign(transcript, { index, flagsOf, faults, byNumber: new Map(transcript.turns.map((turn) => [turn.n, turn])) });
    for (const turn of transcript.turns) Object.assign(turn, { transcript, system: transcript.system });
  });
  row.replies = row.transcripts.flatMap((transcript) => transcript.turns);
}

function conversationCard(row, view) {
  const transcripts = view.transcripts(row);
  const tones = conversationTones(row, view.legend);
  const longest = Math.max(...transcripts.map((each) => each.who.length));
  const worst = transcripts.reduce((a, b) => (b.faults.length > a.faults.length ? b : a));
  const parts = transcripts.map((transcript) => {
    const linkToTurn = (n, content) => linkTo({ row: row.row, turn: `${transcript.index}.${n}`, ...view.kept }, content);
    const drawing = { view, tones, linkToTurn };
    const lane = element("div", "lane", laneHeading(row, transcript, drawing), strip(transcript, tones, linkToTurn, longest));
    const shown = view.single ? turnsInFull(transcript, view) : excerpt(transcript, view, transcript === worst);
    const first = transcript.turns.find((turn) => !turn.context);
    const reasons = view.single && first && turnAsides({ scores: first.scores, reasons: first.reasons }, "conversation", view);
    return element("div", "transcript", lane, reasons, shown.size && transcriptThread(transcript, shown, drawing));
  });
  const head = element("div", "card-head", cardHeading(row, view), speakerKey(transcripts, tones, view.legend));
  const made = element("article", "card", head, element("div", view.single ? "transcripts single" : "transcripts", parts));
  made.tabIndex = -1;
  return made;
}

/** The system, the number of turns, the count of each flag (a link to the first), the silent members and the score. */
function laneHeading(row, transcript, { view, linkToTurn }) {
  const { legend, metric } = view;
  const counts = legend.flags.map((flag, place) => {
    const found = transcript.flags?.[place];
    return found && isFault(flag) && linkToTurn(found[0][0], element("span", "chip fault", `${flag.title} ${count(found.length)}`));
  });
  const more = transcript.silentCount - FEW_NAMES;
  const silent = transcript.silent.slice(0, FEW_NAMES).map((name, at) => [at && ", ", element("bdi", "", name)]);
  const score = view.metricChosen ? view.score(row, transcript.system) : null;
  return element(
    "p",
    "said",
    element("b", "", badge(transcript.system), legend.systems[transcript.system]),
    transcript.run && element("span", "number", `run ${transcript.run}`),
    element("span", "muted", counted(transcript.who.length, "turn")),
    counts,
    silent.length && element("span", "chip", "Silent: ", silent, more > 0 && ` and ${count(more)} more`),
    score !== null && element("span", "score", `${transcript.run ? "mean of all runs: " : ""}${metric.title} ${figure(score, metric)}`),
  );
}

/** The numbers of the turns that the search or a condition selects. */
function selectedTurns(transcript, view) {
  return transcript.turns.filter((turn) => view.picks(turn) || view.query?.any.test(searchedText(turn))).map(({ n }) => n);
}

function withRelated(transcript, numbers) {
  return new Set(numbers.flatMap((n) => [n, ...(transcript.flagsOf.get(n) ?? []).map((flag) => flag.related ?? n)]));
}

/** In the list, a few selected turns. Without any, the first flagged turn of the worst transcript, or its first turn. */
function excerpt(transcript, view, isWorst) {
  const selected = selectedTurns(transcript, view);
  if (selected.length || view.selects || !isWorst) return withRelated(transcript, selected.slice(0, FEW_PICKS));
  return withRelated(transcript, [transcript.faults[0] ?? transcript.opening + 1]);
}

/** Every turn. Of a very long transcript: its start, the flagged and selected turns, and those around the current one. */
function turnsInFull(transcript, view) {
  if (transcript.who.length <= ALL_TURNS) return new Set(transcript.byNumber.keys());
  const [index, current] = (view.turn ?? "").split(".").map(Number);
  const around = (n) => Array.from({ length: 2 * NEIGHBOURS + 1 }, (_, at) => n + at - NEIGHBOURS);
  const important = [...selectedTurns(transcript, view), ...transcript.faults].slice(0, ALL_TURNS / 2);
  return withRelated(transcript, [...around(1), ...(index === transcript.index ? around(current) : []), ...important]);
}

/** The `shown` turns. A button stands for each run of other turns, and adds them. */
function transcriptThread(transcript, shown, drawing) {
  const items = [];
  let hidden = [];
  let omitted = 0;
  const closeGap = () => {
    if (hidden.length || omitted) items.push({ className: "gap", content: gap(hidden, omitted) });
    [hidden, omitted] = [[], 0];
  };
  const gap = (numbers, missing) => {
    const note = missing && element("span", "muted", `${counted(missing, "turn")} omitted to keep the report small`);
    const button = numbers.length && element("button", "unfold", `${counted(numbers.length, "more turn")}`);
    if (button) button.addEventListener("click", () => unfold(numbers));
    return [button, note];
  };
  const unfold = (numbers) => {
    const added = numbers.filter((_, at) => at < ALL_TURNS / 2 || at >= numbers.length - ALL_TURNS / 2);
    const longer = transcriptThread(transcript, new Set([...shown, ...added]), drawing);
    list.replaceWith(longer);
    const first = longer.querySelector(`.turn-${added[0]}`);
    first.tabIndex = -1;
    first.focus({ preventScroll: true });
  };
  const current = drawing.view.single ? drawing.view.turn : null;
  for (let n = 1; n <= transcript.who.length; n++) {
    const turn = transcript.byNumber.get(n);
    const isCurrent = current === `${transcript.index}.${n}`;
    if (!turn && !isCurrent) omitted++;
    else if (!shown.has(n) && !isCurrent) hidden.push(n);
    else {
      closeGap();
      items.push(turnItem(turn ?? omittedTurn(transcript, n), isCurrent, drawing));
    }
  }
  closeGap();
  const list = turnList(drawing.view.single ? items : items.filter((item) => item.n), {
    mark: (text) => marked(text, drawing.view.query),
    tone: (turn) => drawing.tones(transcript.members[transcript.who[turn.n - 1]]),
    reference: drawing.linkToTurn,
  });
  return list;
}

/** A turn whose text the report lacks. Its speaker and its flags are still known. */
function omittedTurn(transcript, n) {
  return { n, transcript, speaker: transcript.members[transcript.who[n - 1]], text: "(text omitted to keep the report small)" };
}

/** The first scored turn also carries the reasons of a judge that rates the whole conversation. */
function turnAsides(turn, level, view) {
  const reasons = turn.reasons?.filter(([place]) => view.legend.metrics[place].level === level);
  return asides({ removed: turn.removed, reasons }, view, (place) => turn.scores?.[place] ?? null);
}

function turnItem(turn, isCurrent, { view, linkToTurn }) {
  const flags = turn.transcript.flagsOf.get(turn.n) ?? [];
  const chips = flags.map((flag) => {
    const refers = flag.related && flag.related !== turn.n;
    const link = refers && [": ", linkToTurn(flag.related, `${RELATED_WORDS[flag.key] ?? "see turn"} ${flag.related}`)];
    return element("span", isFault(flag) ? "chip fault" : "chip", flag.title, link);
  });
  const score = view.metric?.level === "row" ? (turn.scores?.[view.place] ?? null) : null;
  const kinds = { flagged: flags.some(isFault), picked: view.picks(turn), current: isCurrent, [`turn-${turn.n}`]: true };
  return {
    ...turn,
    className: Object.keys(kinds).filter((kind) => kinds[kind]).join(" "),
    notes: [
      turn.predictedAct && element("span", "chip", `${turn.act ? "predicted: " : ""}${turn.predictedAct}`),
      chips,
      turn.context && element("span", "score", "not scored"),
      score !== null && element("span", "score", figure(score, view.metric)),
    ],
    content: [markedPassage(turn.text, view.query), turnAsides(turn, "row", view)],
  };
}
