"""Which metrics a command knows, and which of them it computes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mpc_eval.evaluation.calibrated_metrics import calibrated_metrics
from mpc_eval.metrics import custom
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.catalogue import catalogue, metric_name, select_metrics
from mpc_eval.metrics.judge import catalogue as judge
from mpc_eval.metrics.learned import catalogue as learned
from mpc_eval.metrics.profiles import choose_profile
from mpc_eval.options import AnyMetric, Options
from mpc_eval.support.errors import InputError, excerpt
from mpc_eval.support.names import listed, paths_listed

# Groups that mean "whatever can be computed", and so name no metric in particular.
_BROAD = ("default", "all", "diagnostics")


@dataclass(frozen=True)
class Selection:
    known: dict[str, Metric]
    """The built-in metrics and the user's, by name. A user's metric replaces a built-in one of the same name."""
    wanted: list[str]
    """Names and groups."""
    columns: list[str]
    """The metrics that are fields of the files."""
    calibrated: list[str]
    """The metrics that ``calibrate`` reads or adds."""

    @staticmethod
    def of(options: Options) -> "Selection":
        profile = choose_profile(options.profile, options.tokenize, options.stem, options.all_personas)
        known = dict(catalogue(profile))
        known |= {metric.name: metric for metric in (*learned.metrics(), *judge.metrics(options))}
        asked = _asked_for(options)
        columns = [custom.column_metric(spec) for spec in listed(options.scores)]
        own = [metric for path in paths_listed(options.plugins) for metric in custom.plugin_metrics(path)]
        own += [each for each in asked if isinstance(each, Metric)]
        known |= _by_name([*own, *columns])
        wanted = listed([each.name if isinstance(each, Metric) else each for each in asked])
        wanted += [metric.name for metric in columns]
        calibrated = []
        for spelling in options.calibrate:
            metric = known[metric_name(spelling, known)]
            added = _by_name(calibrated_metrics(metric))
            known |= added
            calibrated += [metric.name, *added]
        return Selection(known, wanted + calibrated, [metric.name for metric in columns], calibrated)

    def chosen(self) -> dict[str, Metric]:
        """The metrics to compute. If a file lacks one that was named, this is reported even for a rare metric."""
        selected = select_metrics(self.wanted, self.known)
        named = self.named() if any(metric.rare for metric in selected.values()) else []
        return {
            name: replace(metric, rare=False) if metric.rare and name in named else metric
            for name, metric in selected.items()
        }

    def only_by_default(self) -> set[str]:
        """The metrics that are selected only because they are in the default group."""
        if "default" not in self.wanted:
            return set()
        others = [name for name in self.wanted if name != "default"]
        return self.chosen().keys() - (select_metrics(others, self.known) if others else ())

    def named(self) -> list[str]:
        """The metrics that were requested explicitly, without their companions."""
        particular = [name for name in self.wanted if name not in _BROAD]
        if not particular:
            return []
        selected = select_metrics(particular, self.known)
        companions = {name for metric in selected.values() for name in metric.companions}
        return [name for name in selected if name in particular or name not in companions]


def _asked_for(options: Options) -> list[str | Metric]:
    given = "default" if options.metrics is None else options.metrics
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [_name_or_metric(given)]
    return list(map(_name_or_metric, given))


def _name_or_metric(given: AnyMetric) -> str | Metric:
    if isinstance(given, str | Metric):
        return given
    if not callable(given):
        raise InputError(f"metrics takes names and functions, not {excerpt(given)}")
    return custom.metric(given)


def _by_name(metrics: Iterable[Metric]) -> dict[str, Metric]:
    named: dict[str, Metric] = {}
    for metric in metrics:
        if named.setdefault(metric.name, metric) is not metric:
            raise InputError(f"two of your metrics are named {excerpt(metric.name)}; rename one")
    return named
