"""Growing trees with LightGBM, one round at a time."""

from contextlib import nullcontext
from threading import Lock
from typing import Any

import lightgbm as lgb

from gbranknet.arrays import Floats
from gbranknet.model.forest import Forest
from gbranknet.training.bins import Bins, without_categories
from gbranknet.training.lesson import Lesson

# While LightGBM sets up a ranking objective, it keeps the labels' gains in one global table.
_GAIN_TABLE = Lock()


class TreeRun:
    """Without a `lesson`, the settings name one of LightGBM's own objectives."""

    def __init__(
        self,
        bins: Bins,
        settings: dict[str, Any],
        train: lgb.Dataset,
        watched: lgb.Dataset | None,
        lesson: Lesson | None,
    ) -> None:
        self._bins, self._lesson, self._kept = bins, lesson, 0
        self.offsets = lesson.offsets if lesson else None
        with nullcontext() if lesson else _GAIN_TABLE:
            self._booster = lgb.Booster(without_categories(settings), train)
        if watched is not None:
            self._booster.add_valid(watched, "watched")
        self.head_start: Floats | None = None  # an earlier model's scores of the training rows
        self.watched_head_start: Floats | float = 0.0

    def step(self) -> None:
        self._booster.update(fobj=self._gradients if self._lesson else None)

    def watched_scores(self) -> Floats:
        seen: list[Floats] = []

        def look(scores: Any, dataset: lgb.Dataset) -> list[Any]:
            seen.append(scores + self.watched_head_start)
            return []

        self._booster.eval_valid(look)
        return seen[0]

    def keep(self) -> None:
        self._kept = self._booster.num_trees()  # a round that finds no split adds no tree

    def finish(self) -> None:
        """After the last round. The loss's memory then serves for the trees' text."""
        self._lesson = None

    def result(self) -> Forest:
        return Forest.from_booster(self._booster, self._kept, self._bins.schema, self._bins.columns)

    def disconnect(self) -> None:
        """Leave a distributed learner's network."""
        self._booster.free_network()

    def _gradients(self, scores: Any, dataset: lgb.Dataset) -> Any:
        assert self._lesson is not None
        return self._lesson(scores if self.head_start is None else scores + self.head_start)
