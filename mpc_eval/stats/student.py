"""Student's t distribution. Importing scipy for it would take longer than scoring 16,000 rows."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mpc_eval.arrays import Floats
from mpc_eval.jit import kernel


def two_sided_p(freedom: ArrayLike, t: ArrayLike) -> Floats:
    """P(|T| >= |t|). The arguments broadcast, and less than one degree of freedom gives NaN."""
    return _applied(False, freedom, t)


def critical_t(freedom: ArrayLike, p: ArrayLike) -> Floats:
    """The t of 0 or more whose ``two_sided_p`` is ``p``."""
    return _applied(True, freedom, p)


def _applied(inverse: bool, freedom: ArrayLike, given: ArrayLike) -> Floats:
    both = np.empty((2, *np.broadcast(freedom, given).shape))
    both[0], both[1] = freedom, given
    _apply(inverse, both.reshape(2, -1))
    return np.asarray(both[1])


@kernel
def _apply(inverse: int, both: Floats) -> None:
    for index in range(both.shape[1]):
        freedom, given = both[0, index], abs(both[1, index])
        if not (freedom >= 1 and given >= 0):
            both[1, index] = math.nan
        else:
            both[1, index] = _critical(freedom, given) if inverse else math.exp(_log_tails(freedom, given)[0])


@kernel
def _log_beta(a: float) -> float:
    """log B(a, 1/2), by Stirling's series for a ratio of gammas, which does not cancel at large a."""
    ratio = 1.0
    while a < 30:
        ratio, a = ratio * (a + 0.5) / a, a + 1
    series = (1 / 8 - (1 / 192 - (1 / 640 - 17 / 14336 / (a * a)) / (a * a)) / (a * a)) / a
    return math.log(ratio * math.sqrt(math.pi / a)) + series


@kernel
def _fraction(a: float, b: float, x: float) -> float:
    """I_x(a, b) over x^a (1 - x)^b / B(a, b): the continued fraction of DLMF 8.17.22, by Lentz's method."""
    value, upper, lower = 1 / a, 1.0, 0.0
    for term in range(1, 2_000):
        m = term // 2
        part = x * (-(a + m) * (a + b + m) if term % 2 else m * (b - m)) / ((a + term - 1) * (a + term))
        upper, lower = 1 + part / upper, 1 / (1 + part * lower)
        value /= upper * lower
        if term % 2 and abs(upper * lower - 1) < 1e-15:
            break
    return value


@kernel
def _log_tails(freedom: float, t: float) -> tuple[float, float]:
    """log p, where p = I_x(freedom / 2, 1/2) at x = freedom / (freedom + t^2); and log(-dp / dlog t)."""
    a, odds = freedom / 2, t * t / freedom
    log_front = -a * math.log1p(odds) - 0.5 * math.log1p(1 / odds) - _log_beta(a)
    if t < 3:
        log_p = math.log1p(-math.exp(log_front) * _fraction(0.5, a, odds / (1 + odds)))
    else:
        log_p = log_front + math.log(_fraction(a, 0.5, 1 / (1 + odds)))
    return log_p, log_front + math.log(2)


@kernel
def _critical(freedom: float, p: float) -> float:
    """Newton's method on log p against log t. That is concave, so from above it closes in without overshooting."""
    if not 0 < p < 1:
        return 0.0 if p == 1 else math.inf if p == 0 else math.nan
    t = 1 + math.sqrt(-math.log(p))
    for _ in range(200):
        log_p, log_slope = _log_tails(freedom, t)
        step = (log_p - math.log(p)) * math.exp(log_p - log_slope)
        t *= math.exp(step)
        if not abs(step) > 1e-8:
            break
    return t
