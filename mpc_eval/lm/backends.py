"""The registry of back ends."""

from typing import Any

from mpc_eval.lm.base import LM, ModelOptions
from mpc_eval.lm.batch import BatchOutput
from mpc_eval.lm.function import Function
from mpc_eval.lm.huggingface import HuggingFace, LoadedModel
from mpc_eval.lm.server import Server
from mpc_eval.support.errors import InputError

BACKENDS: list[Any] = [LoadedModel, Function, Server, BatchOutput, HuggingFace]
"""The first class whose static method ``accepts(model, options)`` returns True is called with those arguments."""


def open_model(model: object, options: ModelOptions | None = None) -> LM:
    """Choose the back end for a model. No weights are loaded and no request is sent yet.

    Args:
        model: A name on the Hugging Face hub, a folder with a model or an adapter, a pair of a loaded model and
            its tokeniser, a name on the server at ``options.url``, the output file of a batch, a function,
            ``FILE.py:FUNCTION``, or an ``LM``.
        options: Where and how the model runs.

    Returns:
        The model. Call its ``close`` method when you have finished.

    Example:
        >>> open_model(lambda messages: "Hello.").name
        '<lambda>'
    """
    if hasattr(model, "loglikelihood") and hasattr(model, "identity"):
        return model  # type: ignore[return-value]
    options = options or ModelOptions()
    for backend in BACKENDS:
        if backend.accepts(model, options):
            opened: LM = backend(model, options)
            return opened
    raise InputError(
        f"cannot use a {type(model).__name__} as a model. Give a name, a path, a function, or the pair "
        "(model, tokenizer)"
    )
