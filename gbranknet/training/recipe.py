"""The settings that gbranknet uses unless told otherwise. docs/quality.md has the evidence."""

import math
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.errors import SettingError
from gbranknet.training.parameters import is_on

# With fewer rows than this, LightGBM's own minimums would forbid nearly every split.
TINY = 400
# With fewer, variance is the enemy; with more, bias and time are.
LARGE = 50_000
# With more, leaf values are so well known that finer bins or larger trees pay.
HUGE = 1_000_000
# With fewer values than this, a second thread gains little, and stalls badly on a busy machine.
WORTH_THREADS = 200_000

# Sampling rows means copying them, which only saves time on rows of this many values.
WORTH_BAGGING = 64
FEWEST_FEATURES = 4
USUAL_L2 = 10.0
# Labels count as clicks if fewer than this share of the rows is above its query's lowest label.
RARE = 0.15
PRESET_MEMBERS = {"default": 1, "best": 5}


@dataclass(frozen=True)
class Shape:
    """All that the recipe knows of the data."""

    rows: int
    values: int
    relevant: int  # rows above their query's lowest label; all, where explicit pairs replace labels
    has_positions: bool = False

    @classmethod
    def of(cls, data: RankingData) -> Self:
        lowest = data.queries.expand(data.queries.reduce(np.minimum, data.y))
        relevant = int(np.sum(data.y > lowest)) if data.pairs is None else len(data)
        return cls(len(data), int(data.X.size), relevant, data.position is not None)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        rows, values, relevant, has_positions = map(sum, zip(*map(astuple, parts), strict=True))
        return cls(rows, values, relevant, has_positions > 0)

    @property
    def width(self) -> int:
        """Of sparse data, the mean number of values that a row stores."""
        return max(self.values // self.rows, 1)

    @property
    def has_few_clicks(self) -> bool:
        """Then it is the clicks that limit what can be learnt, however many rows there are."""
        are_clicks = self.has_positions or self.relevant < RARE * self.rows
        return are_clicks and self.rows >= TINY and self.relevant < LARGE


@dataclass(frozen=True)
class Pace:
    min_rounds: int
    patience: int
    holdout: float
    refit: bool


def tree_settings(
    shape: Shape, chosen: dict[str, Any], preset: str = "default", fixed_rounds: bool = False
) -> dict[str, Any]:
    """The recipe for data of this shape, under the user's `chosen` settings."""
    rows, width = shape.rows, shape.width
    recipe: dict[str, Any] = {
        "learning_rate": 0.05,
        "num_leaves": _leaves(rows),
        "min_data_in_leaf": 20,
        "lambda_l2": USUAL_L2,
        "max_bin": 63,
        "extra_trees": True,
        "feature_fraction": 0.5,
        "bagging_fraction": 1.0,
        "bagging_freq": 1,
        "bin_construct_sample_cnt": LARGE,
        "verbosity": -1,
        # Left alone, LightGBM picks a histogram layout by timing, and the sums differ with it.
        "deterministic": str(chosen.get("device_type", "cpu")) == "cpu",
        "force_col_wise": not is_on(chosen.get("force_row_wise")),
    }
    if rows < TINY:
        recipe |= {"min_data_in_leaf": max(rows // 20, 1), "min_data_in_bin": 1}
        recipe |= {"lambda_l2": rows / 40, "feature_fraction": 1.0, "extra_trees": False}
    elif rows >= LARGE:
        # Given rounds are usually fewer than stopping would choose, so each must go further.
        recipe |= {
            "learning_rate": 0.14 if fixed_rounds else 0.1,
            "extra_trees": False,
            "feature_fraction": 0.3,
        }
        if width >= WORTH_BAGGING:
            recipe["bagging_fraction"] = 0.5
    if rows >= HUGE:
        # Large trees and long steps get further in few rounds, but converge to a worse model.
        hurried = {"learning_rate": 0.2, "num_leaves": _leaves(rows, most=255)}
        recipe |= hurried if fixed_rounds else {"max_bin": 255}
    if shape.has_few_clicks:
        recipe |= {
            "num_leaves": _leaves(min(4 * shape.relevant, rows)),
            "lambda_l2": min(rows / 25, 1000.0),
            "extra_trees": True,
        }
    if preset == "best" and rows >= TINY:  # it has three times the columns, and much alike
        recipe["feature_fraction"] /= 2
        width *= 3
    # A tree needs a few features to combine.
    recipe["feature_fraction"] = max(recipe["feature_fraction"], min(FEWEST_FEATURES / width, 1.0))
    if "goss" in (str(chosen.get(key)).lower() for key in ("boosting", "data_sample_strategy")):
        recipe["bagging_fraction"] = 1.0
    if is_on(chosen.get("use_quantized_grad")):
        recipe |= {"feature_fraction": 1.0, "bagging_fraction": 1.0}
        sampling = [key for key in chosen if "_fraction" in key and "seed" not in key]
        if any(float(chosen[key]) < 1 for key in sampling):
            raise SettingError("use_quantized_grad crashes LightGBM with row or column sampling")
    return recipe | chosen


def pace(rows: int, learning_rate: float) -> Pace:
    """A few held-out queries often peak by chance in the first rounds, so those cannot win.

    Large data holds out less, and then a refit would gain too little for its time.
    """
    min_rounds, patience = (
        max(round(12.5 / learning_rate), 1),
        max(round((2.5 if rows < LARGE else 18) / learning_rate), 10),
    )
    return Pace(min_rounds, patience, 0.2 if rows < LARGE else 0.1, rows < 3 * LARGE)


def _leaves(rows: int, most: int = 63) -> int:
    return min(max(round(math.sqrt(rows) / 15), 7), most)
