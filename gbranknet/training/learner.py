"""What the loop asks of a model in training, and what the learners on one machine share."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

from gbranknet.arrays import Floats, Ints
from gbranknet.data.dataset import RankingData
from gbranknet.data.searches import searches
from gbranknet.data.splits import hold_out, usable_folds
from gbranknet.metrics.evaluator import Evaluator
from gbranknet.model.calibration import fit_scale
from gbranknet.model.metadata import FitSummary
from gbranknet.model.trained import Scorer
from gbranknet.training.config import Config


class Result(NamedTuple):
    """`tree_counts` has each member's own trees, which follow any initial model's."""

    scorer: Scorer
    position_offsets: list[list[float]] | None
    tree_counts: tuple[int, ...] = ()

    def completing(self, summary: FitSummary) -> FitSummary:
        return replace(summary, position_offsets=self.position_offsets)


class Learner(Protocol):
    """A model in training. It owns its training and validation data."""

    validation_queries: int

    def start(self, validate: bool) -> None:
        """Begin afresh: beside the validation queries, or else on all the data."""

    def step(self) -> None:
        """Train one round."""

    def validation_score(self) -> float: ...

    def mark_best(self) -> None:
        """Make the model as it is now the result, unless a later call replaces it."""

    def probability_scale(self) -> float:
        """The result's, fitted on the validation queries."""

    def result(self) -> Result: ...


class Split(NamedTuple):
    """The validation data and, if that is cut from the training data, the rows of both parts."""

    valid: RankingData | None = None
    train: Ints | None = None
    held_out: Ints | None = None


def splits_of(data: RankingData, valid: RankingData | None, config: Config) -> list[Split]:
    """One for each member."""
    if config.validation == "held-out":
        parts = [hold_out(*searches(data), config.holdout, config.seed)]
    elif config.validation == "out-of-fold":
        parts = usable_folds(data, config.members, config.seed)
    else:
        return [Split(valid)] * config.members
    return [Split(data.without_features(held), train, held) for train, held in parts]


class LocalLearner(Learner):
    """Scores whatever `predict_validation` gives, and remembers it for the best round."""

    def __init__(self, valid: RankingData | None, config: Config) -> None:
        self.valid, self.config = valid, config
        self.validation_queries = len(valid.queries) if valid else 0
        self._latest: Floats | None = None

    @abstractmethod
    def predict_validation(self) -> Floats:
        """Each validation row's score, with its position's offset."""

    def validation_score(self) -> float:
        self._latest = self.predict_validation()
        return self.evaluator.means(self._latest)[0]

    def mark_best(self) -> None:
        self._best = self._latest

    def probability_scale(self) -> float:
        return fit_scale(self.valid, self._best) if self.valid and self._best is not None else 0.0

    @cached_property
    def evaluator(self) -> Evaluator:
        assert self.valid is not None
        config = self.config
        return Evaluator(self.valid, [config.metric], config.conventions, config.sigma)
