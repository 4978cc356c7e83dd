// Draws a question with its rubric and its answers.
const MAX_BUTTONS = 11;
const POINTS = study.scale && Array.from({ length: study.scale[1] - study.scale[0] + 1 }, (_, step) => study.scale[0] + step);

/** The rubric as pairs of a term and its meaning. For a preference, these are the two ends, as for the judge. */
function rubricOf({ levels, lowerIsBetter }) {
  if (study.scale) {
    const ends = lowerIsBetter ? ["best", "worst"] : ["worst", "best"];
    const described = new Map([...study.scale.map((point, end) => [point, ends[end]]), ...levels]);
    return [...described].sort(([one], [other]) => one - other);
  }
  const [worse, better] = lowerIsBetter ? [levels.at(-1), levels[0]] : [levels[0], levels.at(-1)];
  return levels.length > 1 ? [["Better", better[1]], ["Worse", worse[1]]] : [];
}

function answerButton(value, onAnswer) {
  const label = study.scale ? String(value) : value === "tie" ? "Tie" : `${value} is better`;
  return Object.assign(element("button", "answer", label), { value, onclick: () => onAnswer(value) });
}

/** A field for a scale that is too long for buttons. Text that is not a rating clears the answer. */
function numberField(title, onAnswer) {
  const [min, max] = study.scale;
  const field = Object.assign(element("input", "answer"), { type: "number", min, max, placeholder: `${min} to ${max}`, ariaLabel: title });
  field.oninput = () => onAnswer(field.value && field.validity.valid ? field.valueAsNumber : undefined);
  return field;
}

/** `onAnswer` gets the rating, or `undefined` if it is cleared. */
function questionBox(criterion, onAnswer) {
  const title = criterion.name.replaceAll("_", " ").replace(/^./u, (letter) => letter.toUpperCase());
  const values = POINTS ?? CHOICES;
  const lower = study.scale ? "A lower number is better." : "The one with less of this is better.";
  const box = element(
    "section",
    "question",
    element("h2", "", element("bdi", "", title), Object.assign(element("button", "clear", "Clear"), { onclick: () => onAnswer(undefined) })),
    element("p", "", criterion.question, criterion.lowerIsBetter && [" ", element("b", "", lower)]),
    element("div", "answers", values.length > MAX_BUTTONS ? numberField(title, onAnswer) : values.map((value) => answerButton(value, onAnswer))),
    element("dl", "", rubricOf(criterion).map(([term, meaning]) => [element("dt", "", String(term)), element("dd", "", meaning)])),
  );
  return Object.assign(box, { role: "group", ariaLabel: title });
}

function showAnswer(box, value, isActive) {
  box.classList.toggle("active", isActive);
  box.querySelector(".clear").disabled = value === undefined;
  for (const button of box.querySelectorAll("button.answer")) button.setAttribute("aria-pressed", button.value === String(value));
  const field = box.querySelector("input");
  if (field && field !== document.activeElement) field.value = value ?? "";
}
