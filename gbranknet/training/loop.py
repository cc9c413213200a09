"""The one training loop, for every kind of model, on one machine or many."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from gbranknet.model.metadata import FitSummary, Stopping
from gbranknet.training.callbacks import Callback, Round
from gbranknet.training.config import Config
from gbranknet.training.learner import Learner

log = logging.getLogger("gbranknet")

ROUNDS_WITHOUT_STOPPING = 100


def train(
    learner: Learner, config: Config, callbacks: Sequence[Callback], summary: FitSummary
) -> FitSummary:
    """Train for the given rounds, or for as many as do best on the validation queries.

    `summary` describes the data and, for a fit that resumes, how far it had got.
    """
    rounds = config.n_rounds
    if learner.validation_queries and not summary.refitted:
        summary = _stop_early(learner, config, callbacks, summary)
        if not config.refit:
            return summary
        summary = replace(summary, rounds=0, refitted=True)
    if summary.stopping:
        rounds = summary.stopping.best_round
    elif rounds is None:
        rounds = min(ROUNDS_WITHOUT_STOPPING, config.max_rounds)
        log.info("too few queries can be held out, so training runs %d rounds on all", rounds)

    stage = "refitting" if summary.refitted else "training"
    learner.start(validate=False)
    while summary.rounds < rounds:
        learner.step()
        learner.mark_best()
        summary = replace(summary, rounds=summary.rounds + 1)
        _notify(callbacks, Round(stage, summary.rounds, rounds, summary, learner))
    return summary


def _stop_early(
    learner: Learner, config: Config, callbacks: Sequence[Callback], summary: FitSummary
) -> FitSummary:
    """Go on until `patience` rounds bring no gain. No round before `min_rounds` wins."""
    on, metric, best = str(config.validation), str(config.metric), summary.rounds
    sign = 1 if config.metric.higher_is_better else -1
    history = summary.stopping.history[:best] if summary.stopping else []
    learner.start(validate=True)
    if best:  # the model that a checkpoint brought may never be beaten
        learner.validation_score()
        learner.mark_best()
    while len(history) < min(config.max_rounds, best + config.patience):
        learner.step()
        history.append(learner.validation_score())
        if best < config.min_rounds or sign * history[-1] > sign * history[best - 1]:
            learner.mark_best()
            best = len(history)
        value = history[best - 1]
        stopping = Stopping(on, learner.validation_queries, metric, value, best, history)
        summary = replace(summary, rounds=best, stopping=stopping)
        _notify(
            callbacks, Round(f"{on} {metric} {value:.4f}", len(history), None, summary, learner)
        )
    if len(history) < best + config.patience:
        log.info("%s may still have been improving at max_rounds", metric)
    figures, scale = learner.assess()
    assert summary.stopping is not None
    stopping = replace(
        summary.stopping,
        interval=list(figures.intervals[metric]),
        random=figures.random[metric],
        corrected=figures.corrected,
        is_near_perfect=figures.is_near_perfect,
    )
    return replace(summary, stopping=stopping, probability_scale=scale)


def _notify(callbacks: Sequence[Callback], last: Round) -> None:
    try:
        for callback in callbacks:
            callback.after_round(last)
    except KeyboardInterrupt:  # between rounds, where the learner is whole
        for callback in callbacks:
            callback.after_interrupt(last)
        raise
