"""The default models know only English. On other languages their scores are meaningless, so the command stops."""

from collections.abc import Collection, Iterable, Sequence

from mpc_eval.data.row import Row
from mpc_eval.support.errors import InputError
from mpc_eval.text.languages import other_language

_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MULTILINGUAL_MODELS = {
    "quality": "Qwen/Qwen2.5-0.5B-Instruct",
    "relevance": _ENCODER,
    "consistency": "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
    "bertscore": "google-bert/bert-base-multilingual-cased",
}
_USE_THE_ENCODER = ("novelty", "voice")


def require_english(rows: Sequence[Row], needed: Iterable[str], named: Collection[str]) -> None:
    """Stop if the rows are not in English and a default model would read them.

    ``needed`` lists the metrics whose models will run, and ``named`` those for which the user chose a model.
    """
    options = ("relevance" if name in _USE_THE_ENCODER else name for name in needed if name not in named)
    defaults = [name for name in dict.fromkeys(options) if name not in named]
    if not defaults:
        return
    sides = [[row.prediction for row in rows]]
    if "bertscore" in defaults:
        sides.append([row.reference or "" for row in rows])
    if defaults != ["bertscore"]:
        sides.append([row.context[-1].text for row in rows if row.context])
    if language := next(filter(None, map(other_language, sides)), None):
        option = " ".join(f"--model {name}={MULTILINGUAL_MODELS[name]}" for name in defaults)
        raise InputError(
            f"the default model for {' and '.join(defaults)} knows only English, but much of the text is in "
            f"another language (detected: {language}). Any model that you name is used without this check. "
            f"For a multilingual one, pass {option}"
        )
