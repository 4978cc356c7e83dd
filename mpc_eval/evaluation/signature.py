"""The signature: one line with everything that affects a score. Scores are comparable only if it agrees."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import product

from mpc_eval.data.sessions import gap_seconds
from mpc_eval.data.silence import SilenceMarkers
from mpc_eval.evaluation.cleaning_log import repairs_made
from mpc_eval.evaluation.evaluation import Evaluation
from mpc_eval.evaluation.run_stats import TIMED, RunStats
from mpc_eval.support.names import listed
from mpc_eval.version import __version__


def signature(evaluation: Evaluation, scans: Sequence[RunStats]) -> str:
    profile, shared = evaluation.plan.profile, evaluation.shared
    options = evaluation.plan.options
    parts = {
        "version": __version__,
        "profile": profile.name,
        "tok": "+".join(
            dict.fromkeys(((profile.bleu_tokeniser or profile.tokeniser).name, profile.rouge_tokeniser.name))
        ),
        "refs": "+".join(dict.fromkeys(map(_references, scans))),
        "vectors": shared.vectors.fingerprint if shared.vectors else "none",
        "stop": _short_hash(shared.stopwords),
        "persona": "all" if profile.all_personas else "own",
        **evaluation.signature,
    }
    for metric, scan in product(evaluation.metrics.values(), scans):
        parts |= metric.signature(scan.tallies)
    if any(scan.tallies[TIMED] for scan in scans):
        parts["timing"] = "labelled"
    if markers := SilenceMarkers(options.silence).markers:
        parts["silence"] = _short_hash(markers)
    if any(scan.source and scan.source.read_as_log for scan in scans):
        parts["turns"] = "speech"
    if agents := listed(options.agents):
        parts["agents"] = _short_hash(tuple(name.casefold() for name in agents))
    if gap := gap_seconds(options.session_gap):
        parts["gap"] = f"{gap:g}s"
    if repairs := repairs_made(evaluation, scans):
        parts["clean"] = "+".join(repairs)
    return "|".join(f"{key}:{value}" for key, value in parts.items())


def signature_parts(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (part.partition(":") for part in text.split("|"))}


@lru_cache(maxsize=16)
def _short_hash(words: frozenset[str] | tuple[str, ...]) -> str:
    return hashlib.sha256(" ".join(sorted(words)).encode()).hexdigest()[:6]


def _references(scan: RunStats) -> str:
    """A hash that does not depend on the order of the rows."""
    hashes = scan.references if scan.written_references is None else scan.written_references
    return f"{int(hashes.sum()):016x}"[:10] if hashes.any() else "none"
