"""What a command will do, determined before any row is read."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mpc_eval.data.sources import Source, as_sources
from mpc_eval.evaluation.metric_selection import Selection
from mpc_eval.evaluation.ratings.reading import sheet_paths
from mpc_eval.metrics.base import Metric
from mpc_eval.metrics.profiles import Profile, choose_profile
from mpc_eval.options import Options
from mpc_eval.support.errors import InputError
from mpc_eval.support.files import PathLike
from mpc_eval.support.names import listed, paths_listed


@dataclass(frozen=True)
class Plan:
    """The options, resolved: which sources to read, and which metrics to compute with which profile."""

    options: Options
    sources: list[Source]
    gold_sources: list[Source]
    profile: Profile
    metrics: Mapping[str, Metric]
    columns: list[str]
    """The metrics that are fields of the files."""
    by: list[str]
    only_by_default: set[str]
    """The metrics that the user did not ask for."""

    @staticmethod
    def of(sources: Iterable[Any], options: Options, selection: Selection | None = None) -> "Plan":
        systems = as_sources(sources)
        if not systems:
            raise InputError("there is nothing to score; name a file")
        gold = [] if options.references is None else as_sources([options.references], "references")
        profile = choose_profile(options.profile, options.tokenize, options.stem, options.all_personas)
        selection = selection or Selection.of(options)
        return Plan(
            options,
            systems,
            gold,
            profile,
            selection.chosen(),
            selection.columns,
            listed(options.by),
            selection.only_by_default(),
        )

    def inputs(self) -> list[PathLike]:
        """Every file that the command reads, so that no output replaces one."""
        return input_files([*self.sources, *self.gold_sources], self.options)


def input_files(sources: Iterable[Source], options: Options) -> list[PathLike]:
    named = [path for path in (options.stopwords, options.vectors) if isinstance(path, str | os.PathLike)]
    paths = [path for source in sources for path in source.paths]
    rated = sheet_paths(options.calibrate_sheets)
    return [*paths, *named, *paths_listed(options.plugins), *options.judge_inputs(), *rated]
