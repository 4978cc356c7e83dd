// The conversations: search, filters and sorting over the sample, drawn a page at a time.
const PAGE = 10;
const FEW_TURNS = 4;
const WORD = /([\p{L}\p{M}\p{N}]+)/u;
const fold = (name) => name?.toLowerCase();

function startBrowser({ systems, metrics, fields }, rows) {
  const scores = (row) => row.scores?.[metricMenu.selectedIndex] ?? systems.map(() => null);
  const orders = sortOrders(systems, metrics.length > 0, scores, () => metrics[metricMenu.selectedIndex].direction || 1);
  const subsets = rowSubsets(systems, rows);
  const metricMenu = fill(byId("metric"), metrics.map((metric) => metric.title), update);
  const sortMenu = fill(byId("sort"), orders.map(([label]) => label), update);
  const subsetMenu = fill(byId("only"), subsets.map(([label]) => label), update);
  const filters = fields.map((field, index) => {
    const values = [...new Set(rows.map((row) => row.slices[index]))];
    values.sort(new Intl.Collator("en", { numeric: true }).compare);
    const menu = element("select");
    byId("filters").append(element("label", "", field, menu));
    fill(menu, ["All", ...values], update);
    return { menu, keeps: (row) => !menu.selectedIndex || row.slices[index] === values[menu.selectedIndex - 1] };
  });
  byId("filter-box").hidden = !filters.length;
  byId("filter-box").open = matchMedia("(min-width: 720px)").matches;
  let matching = [];

  function update() {
    const words = fold(byId("search").value).split(/\s+/).filter(Boolean);
    const inSubset = subsets[subsetMenu.selectedIndex][1];
    const rank = orders[sortMenu.selectedIndex][1];
    matching = rows
      .filter((row) => inSubset(row) && filters.every((filter) => filter.keeps(row)))
      .filter((row) => words.every((word) => (row.searched ??= searchedText(row)).includes(word)))
      .map((row) => ({ row, rank: rank(row) ?? -Number.MAX_VALUE }))
      .sort((a, b) => b.rank - a.rank)
      .map((ranked) => ranked.row);
    byId("matches").textContent = `${count(matching.length)} of ${count(rows.length)} rows match`;
    byId("clear").hidden = !words.length && [subsetMenu, ...filters.map((f) => f.menu)].every((m) => !m.selectedIndex);
    byId("rows").replaceChildren();
    showMore();
  }

  function showMore() {
    const shown = byId("rows").childElementCount;
    const metric = metrics[metricMenu.selectedIndex];
    const cards = matching.slice(shown, shown + PAGE).map((row) => card(row, systems, metric, scores(row)));
    byId("rows").append(...cards);
    byId("more").hidden = shown + PAGE >= matching.length;
    return cards[0];
  }

  byId("search").addEventListener("input", update);
  byId("more").addEventListener("click", () => showMore().focus());
  byId("clear").addEventListener("click", () => {
    byId("search").value = "";
    for (const menu of [subsetMenu, ...filters.map((filter) => filter.menu)]) menu.selectedIndex = 0;
    update();
    byId("matches").focus();
  });
  update();
}

/** Labels with a function that ranks a row, highest first; null goes last. */
function sortOrders(systems, scored, scores, direction) {
  const orders = [["File order", () => 0]];
  if (!scored) return orders;
  const known = (row) => scores(row).filter((score) => score !== null);
  const mean = (row, sign) => (known(row).length ? (sign * known(row).reduce((a, b) => a + b)) / known(row).length : null);
  const spread = (row) => (known(row).length > 1 ? Math.max(...known(row)) - Math.min(...known(row)) : null);
  if (systems.length > 1) orders.push(["Largest difference", spread]);
  orders.push(["Highest score", (row) => mean(row, 1)], ["Lowest score", (row) => mean(row, -1)]);
  for (let system = 1; system < systems.length; system++) {
    for (const [word, sign] of [["ahead of", 1], ["behind", -1]]) {
      orders.push([
        `${systems[system]} most ${word} ${systems[0]}`,
        (row) => {
          const [baseline, own] = [scores(row)[0], scores(row)[system]];
          return baseline === null || own === null ? null : sign * direction() * (own - baseline);
        },
      ]);
    }
  }
  return orders;
}

/** Labels with a test of a row; only those that some row passes. */
function rowSubsets(systems, rows) {
  const subsets = [["An empty reply", (row) => row.replies.some((reply) => !reply.text.trim())]];
  if (systems.length > 1) subsets.push(["Replies differ", (row) => new Set(row.replies.map((r) => r.text)).size > 1]);
  for (const label of ["act", "addressee", "speaker"]) {
    systems.forEach((name, system) => {
      if (!rows.some((row) => row.replies[system][label])) return;
      const wrong = (row) => row[label] && fold(row[label]) !== fold(row.replies[system][label]);
      subsets.push([`${name}: wrong ${label}`, wrong]);
    });
  }
  return [["All rows", () => true], ...subsets.filter(([, test]) => rows.some(test))];
}

function searchedText(row) {
  const parts = [row, ...(row.turns ?? []), ...row.replies].flatMap((p) => [p.text, p.speaker, p.addressee, p.act]);
  return fold([row.id, row.persona, ...(row.references ?? []), ...parts].join("\n"));
}

/** The context, of which `turns` are shown, and then the gold reply. */
function thread(row, turns) {
  const people = [...new Set([...(row.turns ?? []), row].map((turn) => fold(turn.speaker)))];
  const person = (name) => name && element("b", `tone${people.indexOf(fold(name)) % SHAPES.length}`, name);
  const items = turns.map((turn, index) => {
    const skipped = turn.n - (turns[index - 1]?.n ?? 0) - 1;
    const body = element(
      "div",
      "",
      said(String(turn.n), person(turn.speaker), turn.to, turn.act),
      passage(turn.text),
    );
    if (skipped) body.firstChild.append(element("span", "score", `${count(skipped)} above not shown`));
    return element("li", turn.n === row.to ? "answered" : "", links(turns, row, index), body);
  });
  const references = (row.references ?? []).map((text) => passage(text));
  if (references.length || row.speaker || turns.length) {
    const gold = element(
      "div",
      "",
      said(references.length ? "Reference" : "Next", person(row.speaker), row.to, row.act, row.addressee),
      references,
      row.moreReferences && element("p", "muted", `and ${count(row.moreReferences)} more references`),
      row.persona && element("details", "", element("summary", "", "Persona"), passage(row.persona)),
    );
    items.push(element("li", "gold", links(turns, row, turns.length), gold));
  }
  return element("ol", "thread", items);
}

/** A long context starts folded to its last turns and the one that is answered, so that the replies stay in view. */
function foldedThread(row) {
  const turns = row.turns ?? [];
  const few = turns.filter((turn, index) => index >= turns.length - FEW_TURNS || turn.n === row.to);
  if (turns.length - few.length < 2) return [thread(row, turns)];
  const button = element("button", "unfold", `Show ${turns.length - few.length} more turns`);
  button.addEventListener("click", () => {
    button.nextSibling.replaceWith(thread(row, turns));
    button.parentElement.focus();
    button.remove();
  });
  return [button, thread(row, few)];
}

function card(row, systems, metric, scores) {
  const goldWords = new Set(fold((row.references ?? []).join(" ")).split(WORD));
  const replies = row.replies.map((reply, system) =>
    element(
      "div",
      "reply",
      element(
        "p",
        "said",
        element("b", "", shape(system), systems[system]),
        scores[system] !== null && element("span", "score", `${metric.title} ${fixed(scores[system])}`),
      ),
      passage(reply.text, goldWords),
      element("p", "said", [["act", ""], ["speaker", "by "], ["addressee", "to "]].map((each) => guess(row, reply, ...each))),
    ),
  );
  const made = element(
    "article",
    "card",
    element("h3", "", `Row ${count(row.row)}`, row.id && element("span", "muted", ` · id ${row.id}`)),
    foldedThread(row),
    element("div", "replies", replies),
  );
  made.tabIndex = -1;
  return made;
}

function said(number, speaker, to, act, addressee) {
  return element(
    "p",
    "said",
    element("span", "number", number),
    speaker,
    addressee && element("span", "muted", `to ${addressee}`),
    to && element("span", "muted", `↩ reply to ${to}`),
    act && element("span", "chip", act),
  );
}

function passage(text, underlined) {
  if (!text.trim()) return element("p", "text muted", "(empty)");
  const pieces = text.split(WORD).map((piece, at) => (at % 2 && underlined?.has(fold(piece)) ? element("u", "", piece) : piece));
  const made = element("p", "text", underlined ? pieces : text);
  made.dir = "auto";
  return made;
}

function guess(row, reply, label, lead) {
  if (!reply[label]) return null;
  if (!row[label]) return element("span", "chip", lead + reply[label]);
  const right = fold(reply[label]) === fold(row[label]);
  return element("span", `chip ${right ? "better" : "worse"}`, `${right ? "✓" : "✗"} ${lead}${reply[label]}`);
}

/**
 * The pieces of reply links beside one turn. Each answered turn has a lane that runs down to its last answer.
 * Borders draw them, so they follow the text however it wraps.
 */
function links(turns, row, index) {
  const all = [...turns, row];
  const ends = [];
  const gutter = element("span", "links");
  turns.forEach((parent, start) => {
    const end = all.findLastIndex((turn) => turn.to === parent.n);
    if (end < 0) return;
    const free = ends.findIndex((taken) => taken < start);
    const lane = free < 0 ? ends.length : free;
    ends[lane] = end;
    if (index < start || index > end) return;
    const kinds = [index > start && "up", index < end && "down", (index === start || all[index].to === parent.n) && "across"];
    for (const kind of kinds.filter(Boolean)) {
      gutter.append(placed(element("i", index === start ? `${kind} source` : kind), { width: `${10 + 7 * lane}px` }));
    }
  });
  gutter.ariaHidden = "true";
  return placed(gutter, { width: `${ends.length ? 7 + 7 * ends.length : 0}px` });
}

startBrowser(embedded("row-legend"), embedded("row-data"));
