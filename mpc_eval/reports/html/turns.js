// Draws the turns of a conversation: numbers, speakers, addressees, acts, reply links and Markdown code.
// It needs only dom.js, theme.css and turns.css, so that other pages can include it.
const TONES = 12;
const MAX_LANES = 12;
const FENCED_CODE = /^[ \t]*(`{3,}|~{3,})[^`\n]*\n([^]*?)(?:^[ \t]*\1[`~]*[ \t\r]*$|$(?![^]))/gm;
const INLINE_CODE = /(?<![`\w])(?:```([^`\n]+)```|`([^`\n]+)`)(?![`\w])/;

/** A function from a speaker's name to a colour number. Colours follow the order of `names`, and ignore case. */
function speakerTones(names) {
  const key = (name) => name?.normalize().toLowerCase();
  const tones = new Map([...new Set(names.map(key))].map((name, place) => [name, place % TONES]));
  return (name) => tones.get(key(name)) ?? 0;
}

/** A user's text, with Markdown code set as code. `mark` turns a piece of text into nodes, such as search hits. */
function passage(text, mark = (piece) => piece) {
  if (!text.trim()) return element("div", "text muted", "(empty)");
  // Splitting gives a piece of prose, then the two groups of the pattern, and so on.
  const prose = (piece) => piece.split(INLINE_CODE).map((part, at) => part && (at % 3 ? element("code", "", mark(part)) : mark(part)));
  const pieces = text.split(FENCED_CODE);
  if (pieces.length === 1) return element("div", "text", prose(text));
  const blocks = pieces.map((piece, at) => {
    if (at % 3 === 2) return element("pre", "", element("code", "", mark(piece.replace(/\r?\n$/, ""))));
    return at % 3 === 0 && piece.trim() && element("p", "", prose(piece.trim()));
  });
  return element("div", "text", blocks);
}

/**
 * A list of turns. Each has `n` (its number, from 1) and `text`, and optionally `speaker`, `addressee`, `act` and `to`
 * (the number of the turn that it answers). To add to an item, give it `label` (in place of the number), `className`,
 * `notes` (nodes at the end of its heading) or `content` (nodes in place of the text).
 *
 * Options: `mark` as in `passage`; `tone(turn)` gives the colour number; `reference(n, text)` draws a reply link.
 */
function turnList(turns, { mark = (piece) => piece, tone, reference = (n, text) => text } = {}) {
  const byName = speakerTones(turns.map((turn) => turn.speaker).filter(Boolean));
  const gutters = replyLinks(turns);
  const items = turns.map((turn, index) => {
    const heading = element(
      "p",
      "said",
      (turn.label ?? turn.n) && element("span", "number", String(turn.label ?? turn.n)),
      turn.speaker && element("b", `tone${tone ? tone(turn) : byName(turn.speaker)}`, mark(turn.speaker)),
      turn.addressee && element("span", "muted", "to ", element("bdi", "", mark(turn.addressee))),
      turn.to && element("span", "muted", reference(turn.to, `↩ reply to ${turn.to}`)),
      turn.act && element("span", "chip", mark(turn.act)),
      turn.notes,
    );
    const body = element("div", "", heading.hasChildNodes() && heading, turn.content ?? passage(turn.text, mark));
    return element("li", turn.className, gutters[index], body);
  });
  return element("ol", "thread", items);
}

/**
 * The pieces of the reply links beside each turn. Each answered turn has a lane that runs down to its last answer.
 * The lines are borders, so they follow the text however it wraps.
 */
function replyLinks(turns) {
  const lastAnswers = new Map(turns.map((turn, index) => [turn.to, index]).filter(([to]) => to));
  const gutters = turns.map(() => element("span", "links"));
  const ends = [];
  turns.forEach((parent, start) => {
    const end = lastAnswers.get(parent.n);
    const free = ends.findIndex((taken) => taken < start);
    const lane = free < 0 ? ends.length : free;
    if (end === undefined || lane >= MAX_LANES) return;
    ends[lane] = end;
    for (let index = start; index <= end; index++) {
      const kinds = [index > start && "up", index < end && "down", (index === start || turns[index].to === parent.n) && "across"];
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
