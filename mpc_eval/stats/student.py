"""Student's t distribution, from ``scipy.special``, which imports much faster than ``scipy.stats``."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from mpc_eval.support.arrays import Floats


def two_sided_p(freedom: ArrayLike, t: ArrayLike) -> Floats:
    """P(|T| >= |t|). The arguments broadcast, and zero degrees of freedom give NaN."""
    return np.asarray(2 * stdtr(freedom, -np.abs(t)))


def critical_t(freedom: ArrayLike, p: ArrayLike) -> Floats:
    """The t of 0 or more whose ``two_sided_p`` is ``p``."""
    return np.asarray(-stdtrit(freedom, np.divide(p, 2)))
