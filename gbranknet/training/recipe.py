"""The settings that gbranknet uses unless told otherwise. docs/quality.md has the evidence."""

import math
from typing import Any

from gbranknet.errors import require_number, unknown
from gbranknet.training.checks import DataStats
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
# Labels count as clicks if fewer than this share of the rows is above its query's lowest label.
RARE = 0.15

PRESETS = ("default", "best", "lightgbm")
# LightGBM's own values of all that the recipe changes, and how its users stop.
_LIGHTGBM_PARAMS = {
    "learning_rate": 0.1,
    "num_leaves": 31,
    "lambda_l2": 0.0,
    "max_bin": 255,
    "extra_trees": False,
    "feature_fraction": 1.0,
    "bin_construct_sample_cnt": 200_000,
}
_LIGHTGBM_STOPPING = {"min_rounds": 1, "patience": 100, "holdout": 0.2, "refit": False}


def for_trees(
    stats: DataStats, chosen: dict[str, Any], preset: str = "default", fixed_rounds: bool = False
) -> dict[str, Any]:
    """The settings of `Config` for this data, where the user has `chosen` LightGBM parameters."""
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)
    params = _tree_params(stats, chosen, preset, fixed_rounds)
    require_number("learning_rate", rate := params["learning_rate"])
    settings = {"params": params, "n_jobs": 1 if stats.values < WORTH_THREADS else None}
    if preset == "lightgbm":
        return settings | _LIGHTGBM_STOPPING
    return settings | {
        "members": 5 if preset == "best" else 1,
        "hessian_floor": has_few_clicks(stats),
        "shrink_offsets": has_few_clicks(stats),
        # A few held-out queries often peak by chance in the first rounds, so those cannot win.
        "min_rounds": max(round(12.5 / rate), 1),
        "patience": max(round((2.5 if stats.rows < LARGE else 18) / rate), 10),
        "holdout": 0.2 if stats.rows < LARGE or stats.is_dated else 0.1,
        # On large data a refit gains too little for its time, unless the newest are held out.
        "refit": stats.rows < 3 * LARGE or bool(stats.is_dated),
    }


def has_few_clicks(stats: DataStats) -> bool:
    """Then it is the clicks that limit what can be learnt, however many rows there are."""
    are_clicks = bool(stats.has_positions) or stats.relevant < RARE * stats.rows
    return are_clicks and stats.rows >= TINY and stats.relevant < LARGE


def _tree_params(
    stats: DataStats, chosen: dict[str, Any], preset: str, fixed_rounds: bool
) -> dict[str, Any]:
    rows, width = stats.rows, max(stats.values // stats.rows, 1)  # of sparse rows, what they store
    recipe: dict[str, Any] = {
        "learning_rate": 0.05,
        "num_leaves": _leaves(rows),
        "min_data_in_leaf": 20,
        "lambda_l2": 10.0,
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
    if preset == "lightgbm":
        return recipe | _LIGHTGBM_PARAMS | chosen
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
    if has_few_clicks(stats):
        recipe |= {
            "num_leaves": _leaves(min(4 * stats.relevant, rows)),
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
    return recipe | chosen


def _leaves(rows: int, most: int = 63) -> int:
    return min(max(round(math.sqrt(rows) / 15), 7), most)
