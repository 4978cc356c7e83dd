"""sacrebleu's tokenisers, for ``--tokenize``."""

from functools import cache

from mpc_eval.support.errors import InputError
from mpc_eval.text.tokenisers import Tokeniser, normalise, white_space


@cache
def sacrebleu_tokeniser(name: str, lower: bool) -> Tokeniser:
    """Those that are SentencePiece models make sacrebleu download the model on first use."""
    from sacrebleu.metrics.bleu import BLEU

    try:
        tokenise = BLEU(tokenize=name).tokenizer
    except (ImportError, RuntimeError, OSError, SystemExit) as error:  # it exits when a download fails
        raise InputError(
            f"--tokenize {name}: sacrebleu cannot load it: {' '.join(str(error).split())}"
        ) from error

    def prepare(text: str) -> str:
        return str(tokenise((normalise(text).lower() if lower else text).rstrip()))

    return Tokeniser(f"sacrebleu-{name}-lower" if lower else f"sacrebleu-{name}", white_space, prepare)
