"""MPCEval's predictions of the next message and of whole continuations."""

from mpc_eval.data.adapters.base import Shape, View

SHAPES = (
    Shape(
        "MPCEval's next messages",
        ("next_message",),
        ("next_message",),
        {"prediction": View("next_message"), "speaker": View("next_speaker", otherwise="predicted_speaker")},
        last_resort=True,
    ),
    Shape(
        "MPCEval's continuations", ("prediction",), ("prediction.0.utterance",), {"turns": View("prediction")}
    ),
)
