// The strip of a transcript: its turns in order, coloured by speaker, with the flags above them.
const MAX_CELLS = 80;
const TITLE_LENGTH = 120;

/** The colour number of each speaker of a conversation. If they are many, the least active are grey. */
function conversationTones(row, legend) {
  const names = [...new Set([...legend.speakers, ...row.transcripts.flatMap((each) => each.members)])].filter((name) => name !== legend.noSpeaker);
  const tones = new Map(names.slice(0, TONES).map((name, place) => [name, place]));
  return (name) => tones.get(name) ?? "";
}

/** Which colour is whose. */
function speakerKey(transcripts, tones, legend) {
  const names = [...new Set(transcripts.flatMap((each) => each.members))].filter((name) => name !== legend.noSpeaker);
  const coloured = names.filter((name) => tones(name) !== "").sort((a, b) => tones(a) - tones(b));
  const entry = (tone, name) => element("span", "key", element("i", `swatch tone${tone}`), element("bdi", "", name));
  const others = names.length - coloured.length;
  return element("p", "speaker-key", coloured.map((name) => entry(tones(name), name)), others && entry("", counted(others, "other")));
}

/** In a long transcript, one cell stands for several turns, and is divided by the shares of their speakers. */
function strip(transcript, tones, linkToTurn, longest) {
  const size = transcript.who.length;
  const step = Math.ceil(size / MAX_CELLS);
  const cells = [];
  for (let start = 0; start < size; start += step) {
    const numbers = Array.from({ length: Math.min(step, size - start) }, (_, at) => start + at + 1);
    cells.push(stripCell(transcript, numbers, tones, linkToTurn));
  }
  // Strips of one conversation share a scale, unless that would make one too short to read.
  return placed(element("div", "strip", cells), { width: `${Math.max(40, (100 * size) / longest)}%` });
}

function stripCell(transcript, numbers, tones, linkToTurn) {
  const speakers = numbers.map((n) => transcript.members[transcript.who[n - 1]]);
  const faults = numbers.flatMap((n) => transcript.flagsOf.get(n)?.filter(isFault) ?? []);
  const kinds = [...new Set(faults.map((flag) => flag.title))];
  const block = element("i", numbers.at(-1) <= transcript.opening ? "context" : "");
  const spoken = speakers.filter(Boolean).map(tones).sort();
  if (spoken.length) {
    const stops = [...new Set(spoken)].map((tone) => {
      const [from, to] = [spoken.indexOf(tone), spoken.lastIndexOf(tone) + 1].map((end) => (100 * end) / spoken.length);
      return `var(--tone${tone}) ${from}% ${to}%`;
    });
    block.style.background = `linear-gradient(${stops.join(", ")})`;
  } else {
    block.classList.add("quiet");
  }
  const single = numbers.length === 1;
  if (single && tones(speakers[0]) !== "") block.append(element("span", "", [...speakers[0]][0]));
  const mark = kinds.length && element("b", "flag", element("span", "", kinds.length > 1 ? "+" : kinds[0][0]));
  const cell = linkToTurn(faults[0]?.n ?? numbers[0], [mark, block]);
  const text = single && transcript.byNumber.get(numbers[0])?.text.slice(0, TITLE_LENGTH);
  const which = single ? `Turn ${numbers[0]}, ${speakers[0] ?? "empty"}` : `Turns ${count(numbers[0])} to ${count(numbers.at(-1))}`;
  cell.ariaLabel = [which, ...kinds].join(" · ");
  cell.title = text ? `${cell.ariaLabel}\n${text}` : cell.ariaLabel;
  if (!mark) cell.tabIndex = -1;
  return cell;
}
