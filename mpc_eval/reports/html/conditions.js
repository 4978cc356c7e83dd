// The conditions that select conversations: a search, a number, a cell, a slice, a speaker or a flag.

/** A condition in words. One that stands for a figure says how many of that figure's conversations are here. */
function described({ key, label, keeps, size, unmet }, legend, rows) {
  let tally = "";
  if (size !== undefined) {
    const here = rows.filter(keeps).length;
    tally = here < size ? `: this report contains ${count(here)} of its ${counted(size, legend.noun)}` : `: ${counted(size, legend.noun)}, all in this report`;
  } else if (unmet && !rows.some(keeps)) {
    tally = `: ${unmet}`;
  }
  return element("li", "", element("b", "", label), `${tally}. `, linkTo(changed({ [key]: "", shown: "" }), "Remove"));
}

/** The conditions of a search, a number or an id. Each has its `key` in the address, and `keeps` some rows. */
function* rowConditions({ legend, query, replies }, settings) {
  const unmet = `this report contains no such ${legend.noun}`;
  if (settings.has("row")) {
    const number = settings.get("row");
    yield { key: "row", label: `Only ${legend.noun} ${number}`, keeps: (row) => String(row.row) === number, unmet };
  }
  const wanted = fold(settings.get("find"))?.trim();
  if (wanted) {
    const number = Number(wanted.replace(/^(row|dialogue|conversation|#)\s*|,/g, ""));
    yield { key: "find", label: `Number or id ${settings.get("find")}`, keeps: (row) => row.row === number || fold(row.id) === wanted, unmet };
  }
  if (query) {
    const holds = (row, term) => [row, ...replies(row)].some((part) => term.test(searchedText(part)));
    yield { key: "search", label: `Search for ${settings.get("search")}`, keeps: (row) => query.terms.every((term) => holds(row, term)) };
  }
}

/** The conditions of a cell or a slice. `size` counts all its conversations, and `picks` tells its replies. */
function* figureConditions({ legend }, settings) {
  const [system, cell] = (settings.get("cell") ?? "none").split(".").map(Number);
  const matrix = legend.matrices[system];
  if (matrix?.sizes[cell] !== undefined) {
    const width = matrix.predicted.length;
    const [size, replies] = [matrix.sizes[cell], matrix.replies[cell]];
    const acts = `gold ${matrix.gold[Math.floor(cell / width)]}, predicted ${matrix.predicted[cell % width]}`;
    const label = `${legend.systems[system]}, ${acts}${replies > size ? ` (${count(replies)} replies)` : ""}`;
    const picks = (reply) => reply.system === system && reply.cell === cell;
    yield { key: "cell", label, size, picks, keeps: (row) => row.replies.some(picks) };
  }
  for (const [place, field] of legend.fields.entries()) {
    const value = settings.get(`by.${field.name}`);
    if (value === null) continue;
    const picks = (part) => part.slices?.[place] === value;
    const size = field.values.find(([name]) => name === value)?.[1];
    yield { key: `by.${field.name}`, label: `${field.name} = ${value}`, size, picks, keeps: (row) => picks(row) || row.replies.some(picks) };
  }
  const pooled = legend.pooled.find(({ key }) => key === settings.get("pooled"));
  if (pooled) {
    const size = legend.fields.some(({ name }) => settings.has(`by.${name}`)) ? undefined : legend.total;
    yield { key: "pooled", label: `${pooled.title} is computed from all replies together, so no ${legend.noun} has a score of its own`, size, keeps: () => true };
  }
}

/** The condition of the menu "Show", which it sets. */
function* subsetCondition(view, subsets, settings) {
  const { legend, metric, system, against } = view;
  const offered = subsets.map(({ value, label, test }) => ({ value, label, keeps: (row) => test(row, view.replies(row)) }));
  if (view.paired && metric) {
    offered.unshift({
      value: "scores",
      short: "Scores differ",
      label: `${legend.systems[system]} and ${legend.systems[against]} differ in ${metric.title}`,
      size: metric.differing[Math.max(system, against)][Math.min(system, against)],
      keeps: (row) => view.score(row, system) !== view.score(row, against),
    });
  }
  const choices = [["", `All ${legend.noun}s`], ...offered.map((each) => [each.value, each.short ?? each.label])];
  const chosen = offer(byId("only"), choices, settings.get("only"));
  yield* offered.filter(({ value }) => value === chosen).map((each) => ({ key: "only", ...each }));
}

/** Tests of a row with the replies in view; only those that some row passes. */
function rowSubsets(legend, rows) {
  const subsets = [
    { value: "empty", label: "An empty reply", test: (_, replies) => replies.some((reply) => !reply.context && !reply.text.trim()) },
    { value: "cleaned", label: "A cleaned reply", test: (_, replies) => replies.some((reply) => reply.removed) },
  ];
  if (legend.noun === "row") {
    subsets.push({ value: "replies", label: "Replies differ", test: (_, replies) => replies.some((reply) => reply.text !== replies[0].text) });
    subsets.push({ value: "flagged", label: "A flagged reply", test: (_, replies) => replies.some((reply) => reply.flags) });
  }
  for (const label of legend.noun === "row" ? Object.keys(LABEL_LEADS) : []) {
    const guessing = new Set(rows.flatMap((row) => row.replies.filter((reply) => reply[label]).map((reply) => reply.system)));
    const wrong = (reply) => guessing.has(reply.system) && !reply.right?.includes(label);
    subsets.push({ value: label, label: `A wrong ${label}`, test: (row, replies) => row[label] && replies.some(wrong) });
  }
  return subsets.filter(({ test }) => rows.some((row) => test(row, row.replies)));
}

/** The conditions on the turns of whole conversations. They apply together, to the same turn. */
function* turnConditions(view, settings) {
  const { legend } = view;
  if (legend.noun === "row") return;
  const unmet = "no conversation in this report matches";
  const [speaker, answers, silent] = ["speaker", "answers", "silent"].map((key) => settings.get(key));
  const flag = legend.flags.findIndex(({ key }) => key === settings.get("flag"));
  const flagTitle = flag < 0 ? null : legend.flags[flag].title;
  const matches = (transcript, n) =>
    n > transcript.opening &&
    (!speaker || transcript.members[transcript.who[n - 1]] === speaker) &&
    (!answers || transcript.members[transcript.answers[n - 1]] === answers) &&
    (flag < 0 || transcript.flagsOf.get(n)?.some(({ place }) => place === flag));
  const keeps = (row) => view.transcripts(row).some((each) => each.who.some((_, at) => matches(each, at + 1)));
  const picks = (turn) => matches(turn.transcript, turn.n);
  const labels = { speaker: speaker && `Turns of ${speaker}`, answers: answers && `Answers to ${answers}`, flag: flagTitle && `Flagged for ${flagTitle}` };
  for (const [key, label] of Object.entries(labels)) {
    if (label) yield { key, label, keeps, picks, unmet };
  }
  if (silent) {
    yield { key: "silent", label: `${silent} is silent`, unmet, keeps: (row) => view.transcripts(row).some((each) => each.silent.includes(silent)) };
  }
}
