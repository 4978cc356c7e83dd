"""Score, compare and gate multi-party conversation generation.

Names load on first use, so that ``mpc-eval --help`` does not wait for numpy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mpc_eval.analysis.comparing import compare as compare
    from mpc_eval.analysis.gating import gate as gate
    from mpc_eval.analysis.human.correlating import human_correlate as human_correlate
    from mpc_eval.analysis.human.sampling import human_sample as human_sample
    from mpc_eval.analysis.human.scoring import human_score as human_score
    from mpc_eval.analysis.saved import load_result as load_result
    from mpc_eval.analysis.scoring import score as score
    from mpc_eval.cli.base import Command as Command
    from mpc_eval.cli.base import Group as Group
    from mpc_eval.cli.options import together as together
    from mpc_eval.downloads import cache_dir as cache_dir
    from mpc_eval.downloads import download as download
    from mpc_eval.errors import InputError as InputError
    from mpc_eval.errors import excerpt as excerpt
    from mpc_eval.errors import printable as printable
    from mpc_eval.errors import unknown as unknown
    from mpc_eval.files import atomic_write as atomic_write
    from mpc_eval.files import open_input as open_input
    from mpc_eval.files import read_toml as read_toml
    from mpc_eval.files import refuse_overwrite as refuse_overwrite
    from mpc_eval.files import uncompressed as uncompressed
    from mpc_eval.metrics.catalogue import metric_name as metric_name
    from mpc_eval.metrics.catalogue import select_metrics as select_metrics
    from mpc_eval.names import plain_label as plain_label
    from mpc_eval.names import plain_name as plain_name
    from mpc_eval.progress import progress_bar as progress_bar
    from mpc_eval.records.fields import is_reserved as is_reserved
    from mpc_eval.reports.formats import render as render
    from mpc_eval.reports.reporting import report as report
    from mpc_eval.result import Result as Result
    from mpc_eval.text.vectors import load_vectors as load_vectors

__version__ = "0.2.0"

_MODULES = {
    "Command": "cli.base",
    "Group": "cli.base",
    "InputError": "errors",
    "Result": "result",
    "atomic_write": "files",
    "cache_dir": "downloads",
    "compare": "analysis.comparing",
    "download": "downloads",
    "excerpt": "errors",
    "gate": "analysis.gating",
    "human_correlate": "analysis.human.correlating",
    "human_sample": "analysis.human.sampling",
    "human_score": "analysis.human.scoring",
    "is_reserved": "records.fields",
    "load_result": "analysis.saved",
    "load_vectors": "text.vectors",
    "metric_name": "metrics.catalogue",
    "open_input": "files",
    "plain_label": "names",
    "plain_name": "names",
    "printable": "errors",
    "progress_bar": "progress",
    "read_toml": "files",
    "refuse_overwrite": "files",
    "render": "reports.formats",
    "report": "reports.reporting",
    "score": "analysis.scoring",
    "select_metrics": "metrics.catalogue",
    "together": "cli.options",
    "uncompressed": "files",
    "unknown": "errors",
}
__all__ = list(_MODULES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'mpc_eval' has no attribute {name!r}")
        return getattr(import_module(f"mpc_eval.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
