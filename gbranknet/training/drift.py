"""A figure on the latest queries is of one period, and later ones will be easier or harder."""

from dataclasses import replace

import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.data.splits import periods
from gbranknet.metrics.evaluator import Evaluator, weighted_mean
from gbranknet.metrics.intervals import bounded, t_test
from gbranknet.model.metadata import FitSummary
from gbranknet.training.config import Config


def allowing_for_drift(summary: FitSummary, data: RankingData, config: Config) -> FitSummary:
    """With the interval widened by how much a random order's figure varies between such periods."""
    stopping = summary.stopping
    if not (stopping and stopping.interval) or stopping.on != "held-out" or data.time is None:
        return summary
    conventions = replace(config.conventions, ties="expected")
    evaluator = Evaluator(data, [config.metric], conventions, config.sigma)
    [values], weights = evaluator.per_query(np.zeros(len(data))), evaluator.query_weights
    period = periods(data, max(round(1 / config.holdout), 2))
    means = np.array(
        [weighted_mean(values[period == k], weights[period == k]) for k in set(period)]
    )
    reach_of_mean, _ = t_test(means, np.ones(len(means)), None)
    drift = np.nan_to_num(reach_of_mean) * np.sqrt(len(means))
    reach = np.hypot(np.abs(np.subtract(stopping.interval, stopping.value)).max(), drift)
    interval = bounded(config.metric, stopping.value, float(reach))
    return replace(summary, stopping=replace(stopping, interval=list(interval)))
