"""Choosing the number of rounds: the procedure that every model follows, on any machines."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, Protocol, TypeAlias

from gbranknet.errors import SettingError, require_count, require_number
from gbranknet.metrics.names import Metric
from gbranknet.model.record import Stopping, Training

log = logging.getLogger("gbranknet")

# With fewer usable queries, a held-out figure is noise and the queries are needed for training.
FEWEST_QUERIES_TO_HOLD_OUT = 10
ROUNDS_WITHOUT_STOPPING = 100

# Called after each round with the stage's name, the rounds done, and their total if it is known.
Progress: TypeAlias = Callable[[str, int, int | None], object]
Report: TypeAlias = tuple[str, int, int | None]
Watch: TypeAlias = Literal["validation", "held-out", "out-of-fold"]


@dataclass(frozen=True)
class Schedule:
    """`members` models are trained side by side and summed. No round before `min_rounds` wins."""

    n_rounds: int | None
    min_rounds: int
    max_rounds: int
    patience: int
    holdout: float
    refit: bool
    metric: Metric
    seed: int
    members: int = 1

    def __post_init__(self) -> None:
        if self.n_rounds is not None:
            require_count("n_rounds", self.n_rounds)
        for name in ("min_rounds", "max_rounds", "patience"):
            require_count(name, getattr(self, name))
        require_number("holdout", self.holdout, 0, 1)
        require_count("the seed", self.seed, 0, 2**31 - 1)


class Trainer(Protocol):
    """Trains the members of one model, a round at a time."""

    usable_queries: int
    has_validation: bool

    def begin(self, watch: Watch | None) -> int:
        """Start afresh, on the queries that are not watched. Returns how many are."""

    def step(self) -> None:
        """Train one round."""

    def figure(self) -> float:
        """The schedule's metric on the watched queries."""

    def keep(self) -> None:
        """Make the model as it is now the result, unless a later call replaces it."""

    def probability_scale(self) -> float:
        """The kept model's, fitted on the watched queries."""


class Procedure:
    """Trains for the given rounds, or for as many as do best on queries that are not trained on.

    `start` describes the data and, for a fit that resumes, how far it had got.
    """

    def __init__(self, trainer: Trainer, schedule: Schedule, start: Training) -> None:
        if schedule.n_rounds is not None and trainer.has_validation:
            raise SettingError("validation data only chooses the rounds, so give one or the other")
        self._trainer, self._schedule = trainer, schedule
        self._training, self._rounds = start, start.rounds
        self._watching: tuple[Watch, int] | None = None
        self._history = (
            start.stopping.history[: start.stopping.best_round] if start.stopping else []
        )

    @property
    def training(self) -> Training:
        """Between rounds, this describes the best model so far."""
        stopping, best = self._training.stopping, self._rounds
        if self._watching:
            metric, value = str(self._schedule.metric), self._history[best - 1]
            stopping = Stopping(*self._watching, metric, value, best, self._history)
        return replace(self._training, rounds=best, stopping=stopping)

    def rounds(self) -> Iterator[Report]:
        """Train, yielding the arguments of `Progress` after each round."""
        schedule, trainer = self._schedule, self._trainer
        watch: Watch = "held-out" if schedule.members == 1 else "out-of-fold"
        if schedule.n_rounds is not None:
            yield from self._fixed("training", schedule.n_rounds)
        elif trainer.has_validation:
            yield from self._stop_early("validation", trainer.begin("validation"))
        elif self._training.refitted:
            yield from self._fixed("refitting", len(self._history))
        elif trainer.usable_queries >= FEWEST_QUERIES_TO_HOLD_OUT and (
            held := trainer.begin(watch)
        ):
            yield from self._stop_early(watch, held)
            if schedule.refit and watch == "held-out":
                best, self._rounds = self._rounds, 0
                self._training = replace(self._training, refitted=True)
                yield from self._fixed("refitting", best)
        else:
            rounds = min(ROUNDS_WITHOUT_STOPPING, schedule.max_rounds)
            log.info("too few queries to hold any out, so training runs %d rounds on all", rounds)
            yield from self._fixed("training", rounds)

    def _fixed(self, stage: str, rounds: int) -> Iterator[Report]:
        self._trainer.begin(None)
        while self._rounds < rounds:
            self._trainer.step()
            self._trainer.keep()
            self._rounds += 1
            yield stage, self._rounds, rounds

    def _stop_early(self, watch: Watch, queries: int) -> Iterator[Report]:
        schedule, trainer, history = self._schedule, self._trainer, self._history
        metric, sign = str(schedule.metric), 1 if schedule.metric.higher_is_better else -1
        self._watching = watch, queries
        while len(history) < min(schedule.max_rounds, self._rounds + schedule.patience):
            trainer.step()
            history.append(trainer.figure())
            too_early = self._rounds < schedule.min_rounds
            if too_early or sign * history[-1] > sign * history[self._rounds - 1]:
                trainer.keep()
                self._rounds = len(history)
            yield f"{watch} {metric} {history[self._rounds - 1]:.4f}", len(history), None
        if len(history) < self._rounds + schedule.patience:
            log.info("%s may still have been improving at max_rounds", metric)
        self._training = replace(self.training, probability_scale=trainer.probability_scale())
        self._watching = None
