"""What raters are asked: the criteria, their rubrics and the scale. The rubrics are the judge's."""

import re
from dataclasses import dataclass

from mpc_eval.evaluation.ratings.key import MAX_SCALE, Level, Rubric, plain_heading
from mpc_eval.metrics.judge.criteria import BUILT_IN, Criterion, load_criteria
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import Names, listed

_COLUMNS = ["item", "rater", "context", "speaker", "reference", "reply", "reply A", "reply B"]
_COLUMNS += ["transcript", "transcript A", "transcript B", "addressed to", "speaker's persona"]
_FOR_CONVERSATIONS = [name for name, criterion in BUILT_IN.items() if criterion.level == "conversation"]

Scale = tuple[int, int]


@dataclass(frozen=True)
class Questions:
    """The criteria that the user asked for, before the input has shown what can be rated."""

    names: list[str]
    """Empty if the user named none."""
    known: dict[str, Criterion]
    """The built-in criteria and those of the user's file, by their plain name."""
    scale: Scale | None

    @staticmethod
    def of(criteria: Names, scale: str | Scale | None, file: PathLike | None) -> "Questions":
        """Without ``criteria``, those of the file are used."""
        known = load_criteria(file)
        names = listed(criteria) or [name for name in known if known[name] is not BUILT_IN.get(name)]
        _check_names(names)
        return Questions(names, {plain_heading(name): each for name, each in known.items()}, _scale(scale))

    def level(self, default: Level) -> Level:
        """Whether the turns of whole conversations are rated one by one, or each conversation as one item."""
        levels = {each.level: name for name in self.names if (each := self.known.get(plain_heading(name)))}
        if len(levels) > 1:
            raise InputError(
                f"{excerpt(levels['reply'])} rates single replies and {excerpt(levels['conversation'])} rates "
                "whole conversations; draw a separate sample for each kind"
            )
        return next(iter(levels), default)

    def criteria(self, level: Level) -> dict[str, Criterion | None]:
        """The criteria by name. A name is None if the judge has no such criterion at this level."""
        names = self.names or (["overall"] if level == "reply" else _FOR_CONVERSATIONS)
        found = {name: self.known.get(plain_heading(name)) for name in names}
        return {name: each if each and each.level == level else None for name, each in found.items()}

    def rubric(self, criterion: Criterion) -> Rubric:
        """On another scale, each described level keeps its relative position, if that is a whole number."""
        levels = dict(sorted(criterion.levels.items()))
        if self.scale:
            (start, end), (low, high) = criterion.scale, self.scale
            steps = {
                divmod((point - start) * (high - low), end - start): text for point, text in levels.items()
            }
            levels = {low + step: text for (step, remainder), text in steps.items() if not remainder}
        return Rubric(criterion.question.strip(), levels, criterion.lower_is_better)


def no_common_turns() -> InputError:
    return InputError(
        "whole conversations share no context, so their turns cannot be compared; rate each conversation with "
        f"-c {','.join(_FOR_CONVERSATIONS)}, or draw a sample for each system with --scale"
    )


def _check_names(names: list[str]) -> None:
    taken = set(map(plain_heading, _COLUMNS))
    for name in names:
        if not re.fullmatch(r"[^\W\d_][^()]{0,99}", name) or not name.isprintable():
            raise InputError(
                f"the criterion {excerpt(name)} must be a short name without brackets, with a letter first"
            )
        if plain_heading(name) in taken:
            raise InputError(
                f"a sheet already has a column like {excerpt(name)}; give the criterion another name"
            )
        taken.add(plain_heading(name))


def _scale(scale: str | Scale | None) -> Scale | None:
    if scale is None:
        return None
    text = scale if isinstance(scale, str) else "..".join(map(str, scale))
    match = re.fullmatch(r"\s*(-?\d{1,4})\s*(?:[-–:,]|\.\.|to)\s*(-?\d{1,4})\s*", text)
    if not match or not -MAX_SCALE <= int(match[1]) < int(match[2]) <= MAX_SCALE:
        raise InputError(f"the scale {excerpt(scale)} must be two whole numbers, the lower first, as in 1-5")
    return int(match[1]), int(match[2])
