"""Score, compare and gate multi-party conversation generation.

Names load on first use, so that ``mpc-eval --help`` does not wait for numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mpc_eval.version import __version__ as __version__

if TYPE_CHECKING:
    from mpc_eval.api.comparing import compare as compare
    from mpc_eval.api.dry_run import judge_dry_run as judge_dry_run
    from mpc_eval.api.gating import gate as gate
    from mpc_eval.api.human import human_correlate as human_correlate
    from mpc_eval.api.human import human_sample as human_sample
    from mpc_eval.api.human import human_score as human_score
    from mpc_eval.api.reporting import report as report
    from mpc_eval.api.results import Result as Result
    from mpc_eval.api.results import load_result as load_result
    from mpc_eval.api.scoring import score as score
    from mpc_eval.data.row import Row as Row
    from mpc_eval.metrics.custom import metric as metric
    from mpc_eval.reports.formats import render as render
    from mpc_eval.support.errors import EvaluationWarning as EvaluationWarning
    from mpc_eval.support.errors import InputError as InputError
    from mpc_eval.vectors.loading import load_vectors as load_vectors

_MODULES = {
    "EvaluationWarning": "support.errors",
    "InputError": "support.errors",
    "Result": "api.results",
    "Row": "data.row",
    "compare": "api.comparing",
    "gate": "api.gating",
    "human_correlate": "api.human",
    "human_sample": "api.human",
    "human_score": "api.human",
    "judge_dry_run": "api.dry_run",
    "load_result": "api.results",
    "load_vectors": "vectors.loading",
    "metric": "metrics.custom",
    "render": "reports.formats",
    "report": "api.reporting",
    "score": "api.scoring",
}
__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mpc_eval' has no attribute {name!r}")
        return getattr(import_module(f"mpc_eval.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
