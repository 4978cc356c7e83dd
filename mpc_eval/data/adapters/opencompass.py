"""OpenCompass's prediction files."""

from mpc_eval.data.adapters.base import Shape, View

SHAPES = (
    Shape(
        "OpenCompass predictions",
        ("origin_prompt", "prediction"),
        ("origin_prompt",),
        {"context": View("origin_prompt")},
    ),
)
