"""The criteria of a judge: the built-in rubrics, and those in the user's TOML file. No model client is imported."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.files import PathLike, read_toml

COMPANION_ENDINGS = ("_lc", "_flips", "_calibrated", "_bias", "_agreement", "_worth")

End = Annotated[int, Meta(ge=0, le=100)]


class Criterion(Struct, forbid_unknown_fields=True):
    """A question about a reply or a conversation, and the meaning of the points on its scale."""

    question: Annotated[str, Meta(pattern=r"\S")]
    levels: dict[int, str] = {}
    scale: tuple[End, End] = (1, 5)
    needs: Literal["context", "addressee", "persona"] | None = None
    """Rows without this are not judged."""
    level: Literal["reply", "conversation"] = "reply"
    """Whether each reply or each whole conversation gets a rating."""
    lower_is_better: bool = False

    @property
    def units(self) -> str:
        """What is counted in messages."""
        return "rows" if self.level == "reply" else "conversations"


BUILT_IN = {
    "overall": Criterion(
        "How good is the reply as this speaker's next turn in the conversation?",
        {
            1: "nobody would say this here",
            3: "acceptable, but bland or a little off",
            5: "natural and apt, and it moves the conversation on",
        },
        needs="context",
    ),
    "coherence": Criterion(
        "Does the reply follow from what was said, without contradicting it?",
        {
            1: "unrelated to the conversation, or at odds with it",
            3: "on the topic, but loosely tied to the turn that it answers",
            5: "follows directly, and agrees with all earlier turns",
        },
        needs="context",
    ),
    "addressee": Criterion(
        "Does the reply suit the person it is addressed to, and take up what that person said?",
        {
            1: "answers somebody else, or nobody",
            3: "could be said to anyone present",
            5: "clearly meant for this person and their turn",
        },
        needs="addressee",
    ),
    "persona": Criterion(
        "Does the reply fit the speaker's persona? It need not mention the persona.",
        {
            1: "contradicts the persona",
            3: "anyone could have said it",
            5: "its content or manner is plainly this speaker's",
        },
        needs="persona",
    ),
    "fluency": Criterion(
        "Is the reply well-formed, natural language? Ignore what it says, its letter case and its spacing.",
        {
            1: "garbled or empty",
            3: "understandable, but awkward or repetitive",
            5: "as a fluent speaker would put it",
        },
    ),
    "informativeness": Criterion(
        "Does the reply add something specific and relevant to the conversation?",
        {
            1: "generic, or only repeats what was said",
            3: "adds a small detail",
            5: "adds a clear fact, opinion or question",
        },
        needs="context",
    ),
    "conversation_coherence": Criterion(
        "Does the conversation hold together, with each turn following from earlier turns and contradicting none?",
        {
            1: "the speakers ignore or contradict each other throughout",
            3: "mostly connected, but some turns are unrelated or confuse who said what",
            5: "every turn follows from earlier turns, and it is clear who answers whom",
        },
        level="conversation",
    ),
    "progress": Criterion(
        "Does the conversation move forward, with new information, answers or decisions?",
        {
            1: "it goes in circles, or the speakers only repeat and praise each other",
            3: "it moves forward at times, but long stretches add nothing",
            5: "it keeps moving forward, and questions get answered",
        },
        level="conversation",
    ),
    "in_character": Criterion(
        "Does each speaker stay one consistent person, true to their persona if they have one?",
        {
            1: "speakers contradict their personas or earlier turns, speak for others, or step out of their roles",
            3: "the speakers are consistent, but they all sound alike or one of them slips",
            5: "every speaker keeps their own identity, views and manner throughout",
        },
        level="conversation",
    ),
}


def load_criteria(path: PathLike | None) -> Mapping[str, Criterion]:
    """The built-in criteria, and one for each table of the file. A table with a built-in name replaces that rubric."""
    criteria = dict(BUILT_IN)
    if path is None:
        return criteria
    example = (
        'write a table for each criterion, such as [humour] and below it question = "Is the reply funny?"'
    )
    tables = read_toml(path)
    if not tables:
        raise InputError(f"{path}: holds no criterion; {example}")
    for written, table in tables.items():
        name = re.sub("[ -]", "_", written.lower())
        place = f"{path}, {excerpt(written)}"
        if not isinstance(table, dict):
            raise InputError(f"{place}: not a table; {example}")
        if not re.fullmatch("[a-z][a-z0-9_]{0,39}", name) or name.endswith(COMPANION_ENDINGS):
            raise InputError(
                f"{place}: a criterion's name has up to 40 letters, digits and underscores, starts with a "
                f"letter, and does not end in {', '.join(COMPANION_ENDINGS)}"
            )
        if criteria.get(name) is not BUILT_IN.get(name):
            raise InputError(f"{place}: the file has two criteria named {name}")
        criteria[name] = _criterion(place, table)
    return criteria


def _criterion(place: str, table: dict[str, object]) -> Criterion:
    table = {re.sub("[ -]", "_", key.lower()): value for key, value in table.items()}
    for key in {"needs", "level"} & table.keys():
        table[key] = str(table[key]).lower()
    if ends := re.fullmatch(r"(\d{1,3}) ?(?:-|–|to) ?(\d{1,3})", str(table.get("scale"))):
        table["scale"] = [int(ends[1]), int(ends[2])]
    try:
        criterion = msgspec.convert(table, Criterion, str_keys=True)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{place}: {error}. A criterion has a question, and may have a scale such as [1, 5], levels such as "
            '{ 1 = "dull", 5 = "witty" }, needs = "context", "addressee" or "persona", level = "conversation" '
            "and lower_is_better = true"
        ) from None
    if criterion.level == "conversation" and criterion.needs in ("context", "addressee"):
        raise InputError(f'{place}: a criterion for whole conversations can only have needs = "persona"')
    low, high = criterion.scale
    if low >= high:
        raise InputError(f"{place}: the scale must have its lower end first, as in [1, 5]")
    if any(level < low or level > high for level in criterion.levels):
        raise InputError(
            f"{place}: a level lies outside the scale of {low} to {high}; set scale = [LOW, HIGH]"
        )
    return criterion
