// The conversations that the address asks for: searched, filtered, sorted, and drawn a page at a time.
const PAGE = 10;

function startBrowser(legend, rows) {
  const whole = legend.noun !== "row";
  if (whole) for (const row of rows) prepareTranscripts(row, legend);
  const anew = { row: "", turn: "", shown: "" };
  for (const key of ["search", "find", "sort", "only", "flag"]) bind(byId(key), key, anew);
  for (const key of ["system", "against", "metric"]) bind(byId(key), key, { pooled: "" });
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const filters = legend.fields.map((field) => {
    const menu = element("select");
    byId("filters").append(element("label", "", field.name, menu));
    bind(menu, `by.${field.name}`, anew);
    const values = field.values.map(([name]) => name).sort(natural);
    return { menu, key: `by.${field.name}`, choices: [["", "All"], ...values.map((name) => [name, name])] };
  });
  byId("filter-box").hidden = !whole && !filters.length;
  const subsets = rowSubsets(legend, rows);
  let resets = {};

  painters.push((settings) => {
    for (const key of ["search", "find"]) {
      if (byId(key).value !== (settings.get(key) ?? "")) byId(key).value = settings.get(key) ?? "";
    }
    for (const { menu, key, choices } of filters) offer(menu, choices, settings.get(key));
    const view = viewOf(legend, settings);
    offer(byId("flag"), [["", "All turns"], ...(whole ? legend.flags : []).map(({ key, title }) => [key, title])], settings.get("flag"));
    const conditions = [rowConditions, figureConditions, turnConditions].flatMap((find) => [...find(view, settings)]);
    conditions.push(...subsetCondition(view, subsets, settings));
    view.picks = (reply) => conditions.some((condition) => condition.picks?.(reply));
    view.selects = Boolean(view.query) || conditions.some((condition) => condition.picks);
    const orders = sortOrders(view);
    offer(byId("sort"), orders, settings.get("sort"));
    const rank = orders[byId("sort").selectedIndex][2];
    const matching = rows
      .filter((row) => view.replies(row).length && conditions.every((condition) => condition.keeps(row)))
      .map((row) => ({ row, rank: rank(row) ?? -Number.MAX_VALUE }))
      .sort((a, b) => b.rank - a.rank);
    const shown = Number(settings.get("shown")) || PAGE;
    resets = Object.fromEntries([...conditions.map(({ key }) => key), "shown"].map((key) => [key, ""]));
    byId("conditions").replaceChildren(...conditions.map((condition) => described(condition, legend, rows)));
    const among = rows.length < legend.total ? `the ${count(rows.length)} sampled` : count(rows.length);
    byId("matches").textContent = `${count(matching.length)} of ${among} ${legend.noun}s match`;
    byId("printed-count").textContent = `This printout shows ${count(Math.min(shown, matching.length))} of the ${counted(legend.total, legend.noun)}.`;
    byId("clear").hidden = !conditions.length;
    byId("rows").replaceChildren(...matching.slice(0, shown).map(({ row }) => (whole ? conversationCard : card)(row, view)));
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
  // Whole conversations show their flags anyway, so a score appears only if it says more or the reader chose it.
  const metricChosen = legend.noun === "row" || settings.has("metric") || !legend.flags.some((flag) => flag.key === key);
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
    metricChosen,
    metric: legend.metrics[place],
    query: parseQuery(settings.get("search") ?? ""),
    single: settings.has("row") || (legend.noun !== "row" && legend.total === 1),
    turn: settings.get("turn"),
    kept: Object.fromEntries(Object.entries({ system: first, against: second, metric: metricChosen && key }).filter(([, value]) => value)),
    replies: (row) => row.replies.filter((reply) => systems.includes(reply.system)),
    transcripts: (row) => row.transcripts.filter((each) => systems.includes(each.system)),
    score,
    gap: (row) => (score(row, system) === null || score(row, against) === null ? null : score(row, system) - score(row, against)),
  };
}

/** [value, label, rank], where a row of higher rank comes first and null goes last. */
function sortOrders({ legend, metric, systems, system, against, paired, score, gap, transcripts }) {
  const orders = [["", "File order", () => 0]];
  if (legend.noun !== "row" && legend.flags.some(isFault)) {
    const total = (row, value) => transcripts(row).reduce((sum, each) => sum + value(each), 0);
    const faults = (row) => total(row, (each) => each.faults.length);
    const share = (row) => faults(row) / total(row, (each) => each.who.length);
    const silent = (row) => total(row, (each) => each.silentCount);
    // Among conversations with equally many flags, those with silent members come first.
    orders[0][0] = "file";
    orders.unshift(["", "Most flagged turns", (row) => faults(row) + silent(row) / (1 + silent(row))], ["share", "Highest share of flagged turns", share]);
  }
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
