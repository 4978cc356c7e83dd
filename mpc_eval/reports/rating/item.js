// Draws what is rated: replies after their context, or whole conversations.
const RECENT_TURNS = 6;

function sideTitle(noun, side, sides) {
  return sides.length > 1 ? `${noun} ${"AB"[side]}` : `${noun} to rate`;
}

function aside(title, text) {
  return element("div", "aside", element("h2", "", title), passage(text));
}

function chip(text) {
  return element("span", "chip", text);
}

/** The nodes of an item. A long context starts with its last turns, and `onExpand` is called to show all. */
function itemNodes(item, sameContext, expanded, onExpand) {
  if (item.conversations) return [element("div", "sides", item.conversations.map(conversation))];
  const context = study.contexts[item.context];
  const isAnswered = (turn) => turn.n === context.answers;
  const turns = context.turns.filter((turn, index) => expanded || isAnswered(turn) || index >= context.turns.length - RECENT_TURNS);
  const hidden = context.turns.length - turns.length;
  const omitted = (context.turns.at(-1)?.n ?? 0) - context.turns.length;
  const expand = hidden > 0 && element("button", "", `Show ${hidden.toLocaleString("en")} earlier ${hidden > 1 ? "turns" : "turn"} `, element("kbd", "", "E"));
  if (expand) Object.assign(expand, { id: "expand", onclick: onExpand });

  const replies = item.replies.map((text, side) => element("section", "reply", element("h2", "", sideTitle("Reply", side, item.replies)), passage(text)));
  const next = {
    label: turns.length ? "Next turn" : "",
    speaker: context.speaker,
    addressee: context.addressee,
    to: context.answers,
    content: [
      context.persona && aside(["Persona", context.speaker && [" of ", element("bdi", "", context.speaker)]], context.persona),
      (context.references ?? []).map((text) => aside("Reference reply", text)),
      element("div", "sides", replies),
    ],
  };
  const marked = turns.map((turn, index) => {
    if (isAnswered(turn)) return { ...turn, className: "answered", notes: chip("the turn that is answered") };
    return turn.n > turns[index - 1]?.n + 1 ? { ...turn, className: "after-gap" } : turn;
  });
  const toneOf = speakerTones([...context.turns, next].map((turn) => turn.speaker).filter(Boolean));
  return [
    turns.length > 0 && element("h2", "", sameContext ? "Conversation (the same as in the previous item)" : "Conversation"),
    expand,
    !expand && omitted > 0 && element("p", "muted", `${omitted.toLocaleString("en")} earlier turns are not included.`),
    turnList([...marked, next], { tone: (turn) => toneOf(turn.speaker) }),
  ].filter(Boolean);
}

function conversation({ turns, personas }, side, sides) {
  // A speaker has the same colour on both sides.
  const toneOf = speakerTones(sides.flatMap((each) => each.turns.map((turn) => turn.speaker)).filter(Boolean));
  const marked = turns.map((turn) => (turn.given ? { ...turn, className: "given", notes: chip("context only") } : turn));
  return element(
    "section",
    "conversation",
    element("h2", "", sideTitle("Conversation", side, sides)),
    turns.some((turn) => turn.given) && element("p", "muted", "Do not rate the turns that are marked “context only”."),
    personas.map(([name, text]) => aside(["Persona of ", element("bdi", "", name)], text)),
    turnList(marked, { tone: (turn) => toneOf(turn.speaker) }),
  );
}
