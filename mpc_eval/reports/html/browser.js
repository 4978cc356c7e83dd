// The conversations that the address asks for: searched, filtered, sorted, and drawn a page at a time.
const PAGE = 10;

function startBrowser(legend, rows) {
  const anew = { row: "", shown: "" };
  for (const key of ["search", "find", "sort", "only"]) bind(byId(key), key, anew);
  for (const key of ["system", "against", "metric"]) bind(byId(key), key, { pooled: "" });
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const filters = legend.fields.map((field) => {
    const menu = element("select");
    byId("filters").append(element("label", "", field.name, menu));
    bind(menu, `by.${field.name}`, anew);
    const values = field.values.map(([name]) => name).sort(natural);
    return { menu, key: `by.${field.name}`, choices: [["", "All"], ...values.map((name) => [name, name])] };
  });
  byId("filter-box").hidden = !filters.length;
  const subsets = rowSubsets(legend, rows);
  let resets = {};

  painters.push((settings) => {
    for (const key of ["search", "find"]) {
      if (byId(key).value !== (settings.get(key) ?? "")) byId(key).value = settings.get(key) ?? "";
    }
    for (const { menu, key, choices } of filters) offer(menu, choices, settings.get(key));
    const view = viewOf(legend, settings);
    const conditions = [...rowConditions(view, settings), ...figureConditions(view, settings), ...subsetCondition(view, subsets, settings)];
    view.picks = (reply) => conditions.some((condition) => condition.picks?.(reply));
    const orders = sortOrders(view);
    offer(byId("sort"), orders, settings.get("sort"));
    const rank = orders[byId("sort").selectedIndex][2];
    const matching = rows
      .filter((row) => conditions.every((condition) => condition.keeps(row)))
      .map((row) => ({ row, rank: rank(row) ?? -Number.MAX_VALUE }))
      .sort((a, b) => b.rank - a.rank);
    const shown = Number(settings.get("shown")) || PAGE;
    resets = Object.fromEntries([...conditions.map(({ key }) => key), "shown"].map((key) => [key, ""]));
    byId("conditions").replaceChildren(...conditions.map((condition) => described(condition, legend, rows)));
    const among = rows.length < legend.total ? `the ${count(rows.length)} sampled` : count(rows.length);
    byId("matches").textContent = `${count(matching.length)} of ${among} ${legend.noun}s match`;
    byId("clear").hidden = !conditions.length;
    byId("rows").replaceChildren(...matching.slice(0, shown).map(({ row }) => card(row, view)));
    byId("more").hidden = shown >= matching.length;
  });

  byId("more").addEventListener("click", () => {
    const shown = byId("rows").childElementCount;
    go("conversations", changed({ shown: shown + PAGE }), "shown");
    byId("rows").children[shown].focus();
  });
  byId("clear").addEventListener("click", () => {
    go("conversations", changed(resets));
    byId("matches").focus();
  });
}

/** Which systems and which metric are in view. It sets their menus. */
function viewOf(legend, settings) {
  const choices = legend.systems.map((name, place) => [String(place), name]);
  const others = choices.length > 1 ? choices : [];
  const first = offer(byId("system"), [["", "All systems"], ...others], settings.get("system"));
  const rivals = first ? choices.filter(([place]) => place !== first) : [];
  const second = offer(byId("against"), [["", "No other"], ...rivals], settings.get("against"));
  byId("against").disabled = !first;
  byId("against").parentElement.hidden = !others.length;
  const key = offer(byId("metric"), legend.metrics.map((each) => [each.key, each.title]), settings.get("metric"));
  const place = byId("metric").selectedIndex;
  const systems = first ? [second, first].filter(Boolean).map(Number) : choices.map((_, each) => each);
  const [against, system] = systems.length === 2 ? systems : [];
  const score = (row, whose) => row.scores?.[place][whose] ?? null;
  return {
    legend,
    systems,
    system,
    against,
    paired: systems.length === 2,
    place,
    metric: legend.metrics[place],
    query: parseQuery(settings.get("search") ?? ""),
    single: settings.has("row"),
    kept: Object.fromEntries(Object.entries({ system: first, against: second, metric: key }).filter(([, value]) => value)),
    replies: (row) => row.replies.filter((reply) => systems.includes(reply.system)),
    score,
    gap: (row) => (score(row, system) === null || score(row, against) === null ? null : score(row, system) - score(row, against)),
  };
}

/** A condition in words. One that stands for a figure says how many of that figure's conversations are here. */
function described({ key, label, keeps, size, unmet }, legend, rows) {
  let tally = "";
  if (size !== undefined) {
    const here = rows.filter(keeps).length;
    tally = here < size ? `: this report holds ${count(here)} of its ${counted(size, legend.noun)}` : `: ${counted(size, legend.noun)}, all here`;
  } else if (unmet && !rows.some(keeps)) {
    tally = `: ${unmet}`;
  }
  return element("li", "", element("b", "", label), `${tally}. `, linkTo(changed({ [key]: "", shown: "" }), "Remove"));
}

/** The conditions of a search, a number or an id. Each has its `key` in the address, and `keeps` some rows. */
function* rowConditions({ legend, query, replies }, settings) {
  const unmet = `this report holds no such ${legend.noun}`;
  if (settings.has("row")) {
    const number = settings.get("row");
    yield { key: "row", label: `Only ${legend.noun} ${number}`, keeps: (row) => String(row.row) === number, unmet };
  }
  const wanted = fold(settings.get("find"))?.trim();
  if (wanted) {
    const number = Number(wanted.replace(/^(row|dialogue|#)\s*|,/g, ""));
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
    yield { key: "pooled", label: `${pooled.title} rests on all replies together, so no ${legend.noun} has a score of its own`, size, keeps: () => true };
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
    { value: "empty", label: "An empty reply", test: (_, replies) => replies.some((reply) => !reply.text.trim()) },
    { value: "cleaned", label: "A cleaned reply", test: (_, replies) => replies.some((reply) => reply.removed) },
  ];
  if (legend.noun === "row") {
    subsets.push({ value: "replies", label: "Replies differ", test: (_, replies) => replies.some((reply) => reply.text !== replies[0].text) });
  }
  for (const label of Object.keys(LABEL_LEADS)) {
    const guessing = new Set(rows.flatMap((row) => row.replies.filter((reply) => reply[label]).map((reply) => reply.system)));
    const wrong = (reply) => guessing.has(reply.system) && !reply.right?.includes(label);
    subsets.push({ value: label, label: `A wrong ${label}`, test: (row, replies) => row[label] && replies.some(wrong) });
  }
  return subsets.filter(({ test }) => rows.some((row) => test(row, row.replies)));
}

/** [value, label, rank], where a row of higher rank comes first and null goes last. */
function sortOrders({ legend, metric, systems, system, against, paired, score, gap }) {
  const orders = [["", "File order", () => 0]];
  if (!metric) return orders;
  const known = (row) => systems.map((each) => score(row, each)).filter((each) => each !== null);
  const mean = (scores, sign) => (scores.length ? (sign * scores.reduce((a, b) => a + b)) / scores.length : null);
  const spread = (scores) => (scores.length > 1 ? Math.max(...scores) - Math.min(...scores) : null);
  if (paired) {
    const words = { 1: ["ahead of", "behind"], 0: ["above", "below"], "-1": ["behind", "ahead of"] }[metric.direction];
    const label = (word) => `${legend.systems[system]} most ${word} ${legend.systems[against]}`;
    orders.push(["above", label(words[0]), gap], ["below", label(words[1]), (row) => (gap(row) === null ? null : -gap(row))]);
  }
  if (systems.length > 1) orders.push(["spread", "Largest difference", (row) => spread(known(row))]);
  orders.push(["highest", "Highest score", (row) => mean(known(row), 1)], ["lowest", "Lowest score", (row) => mean(known(row), -1)]);
  return orders;
}
