"""Prediction-powered inference (Angelopoulos et al. 2023), as formulas of sums.

Humans rated a random sample of rows, and a metric scored all rows. The mean human rating of all rows is estimated as

    mean rating + slope * (mean score of all rows - mean score of the rated rows)

with slope = cov(score, rating) / var(score). That is PPI++ with its tuned λ, which is slope * unrated / all. We do
not clip λ to [0, 1], since a metric need not share the ratings' scale or direction. The slope comes from the
totals, so leaving a dialogue out refits it, and intervals include its error.
"""

from dataclasses import dataclass

import numpy as np

from mpc_eval.metrics.base import Statistics
from mpc_eval.support.arrays import Floats, divide

RATED_COLUMN = 0


def statistics(scores: Floats, ratings: Floats, weights: Floats) -> Statistics:
    """NaN is a row without a score, or without a rating. ``weights`` are 1 over each row's chance of being rated."""
    rated = ~np.isnan(ratings)
    ratings = np.where(rated, ratings, 0)
    moments = [1, scores, ratings, scores**2, ratings**2, scores * ratings]
    weighted = [np.where(rated, weights, 0) * moment for moment in moments]
    return Statistics.of(~np.isnan(scores), rated, scores, scores**2, *weighted)


@dataclass(frozen=True)
class _Moments:
    """Means and variances. Those of rated rows are weighted."""

    rows: Floats
    rated: Floats
    score: Floats
    variance: Floats
    rated_score: Floats
    rated_variance: Floats
    rating: Floats
    rating_variance: Floats
    covariance: Floats

    @staticmethod
    def of(totals: Floats) -> "_Moments":
        rows, rated, score_sum, square_sum, weight = totals[:5]
        score = divide(score_sum, rows, np.nan)
        # Where no row is rated, taking the last one out of the totals leaves rounding error in the weight.
        means = totals[5:] / np.where(rated > 0, weight, np.nan)
        rated_score, rating, score_square, rating_square, product = means
        return _Moments(
            rows,
            rated,
            score,
            _variance(divide(square_sum, rows), score) * divide(rows, rows - 1),
            rated_score,
            _variance(score_square, rated_score),
            rating,
            _variance(rating_square, rating),
            product - rated_score * rating,
        )


def _variance(mean_square: Floats, mean: Floats) -> Floats:
    """Exactly 0 for a constant, whose rounding error would otherwise be divided by."""
    variance = mean_square - mean**2
    return np.where(variance > 1e-12 * mean_square, variance, 0.0)


def estimate(totals: Floats) -> Floats:
    """The estimated mean human rating of all rows."""
    found = _Moments.of(totals)
    return found.rating + divide(found.covariance, found.variance) * (found.score - found.rated_score)


def bias(totals: Floats) -> Floats:
    """The metric's mean minus the estimated mean human rating."""
    return _Moments.of(totals).score - estimate(totals)


def agreement(totals: Floats) -> Floats:
    """Pearson's r between scores and ratings."""
    found = _Moments.of(totals)
    spreads = np.sqrt(found.rated_variance * found.rating_variance)
    return np.asarray(np.clip(divide(found.covariance, spreads, np.nan), -1, 1))


def worth(totals: Floats) -> Floats:
    """The effective number of ratings: n / (1 - r² * unrated share), for independent rows."""
    found = _Moments.of(totals)
    explained = np.nan_to_num(agreement(totals)) ** 2 * (1 - divide(found.rated, found.rows))
    return divide(found.rated, 1 - explained, np.nan)
