"""The default models know only English. On other languages their scores are meaningless, so the command stops."""

from collections.abc import Mapping, Sequence

from mpc_eval.data.row import Row
from mpc_eval.support.errors import InputError
from mpc_eval.text.languages import other_language


def require_english(rows: Sequence[Row], defaults: Mapping[str, str]) -> None:
    """Stop if the rows are not in English and a default model would read them.

    ``defaults`` maps each metric whose default model would run to a multilingual alternative.
    """
    if not defaults:
        return
    sides = [[row.prediction for row in rows]]
    if "bertscore" in defaults:
        sides.append([row.reference or "" for row in rows])
    if list(defaults) != ["bertscore"]:
        sides.append([row.context[-1].text for row in rows if row.context])
    if language := next(filter(None, map(other_language, sides)), None):
        option = " ".join(f"--model {name}={model}" for name, model in defaults.items())
        raise InputError(
            f"the default model for {' and '.join(defaults)} knows only English, but much of the text is in "
            f"another language (detected: {language}). Any model that you name is used without this check. "
            f"For a multilingual one, pass {option}"
        )
