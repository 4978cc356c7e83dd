"""One-sided tests between two independent samples, from their summaries alone."""

from math import comb, hypot

from mpc_eval.result import Sample
from mpc_eval.stats.student import two_sided_p


def fisher_p(before: float, old_size: float, now: float, new_size: float) -> float:
    """Fisher's exact test that a share rose from ``before / old_size`` to ``now / new_size``."""
    from scipy.stats import hypergeom  # slow to import, and needed only where a count rose

    before, old_size, now, new_size = map(round, (before, old_size, now, new_size))
    return float(hypergeom.sf(now - 1, old_size + new_size, before + now, new_size)) if now else 1.0


def share_p(old: Sample, new: Sample) -> tuple[float, float]:
    """The p-value that a percentage rose, and the smallest one that so many events could give.

    Events cluster in conversations, so all counts are divided by the design effect (Rao and Scott 1992): the
    observed variance over that of independent cases.
    """
    old_size, new_size = old.cases or 0, new.cases or 0
    known = [(each.cases or 0, each.value / 100, each.error / 100) for each in (old, new) if each.error]
    observed = sum((cases * error) ** 2 for cases, _, error in known)
    independent = sum(cases * share * (1 - share) for cases, share, _ in known)
    effect = max(observed / independent, 1) if independent else 1
    before, now = old.value / 100 * old_size / effect, new.value / 100 * new_size / effect
    sizes = old_size / effect, new_size / effect
    most = min(before + now, sizes[1])
    return fisher_p(before, sizes[0], now, sizes[1]), fisher_p(before + now - most, sizes[0], most, sizes[1])


def welch_p(old: Sample, new: Sample, loss: float) -> tuple[float, float]:
    """Welch's test that a true loss lies behind the observed ``loss``, and the smallest possible p-value.

    No p-value is below the probability that all units of one system are below all units of the other.
    """
    if old.error is None or new.error is None:
        return 1.0, 1.0
    least = 1 / comb(min(old.units, 100) + min(new.units, 100), min(new.units, 100))
    error = hypot(old.error, new.error)
    if error <= 1e-11 * (abs(old.value) + abs(new.value)):  # rounding error only
        return least if loss > 0 else 1.0, least
    freedom = error**4 / (old.error**4 / (old.units - 1) + new.error**4 / (new.units - 1))
    half = float(two_sided_p(freedom, loss / error)) / 2
    return max(half if loss > 0 else 1 - half, least), least
