"""LightGBM's own objectives, which `objective=` puts in RankNet's place for comparisons."""

from threading import Lock
from typing import Any

import lightgbm as lgb
import numpy as np

from gbranknet.data.dataset import RankingData
from gbranknet.training.config import Config

LARGEST_QUERY = 10_000  # LightGBM's limit for its ranking objectives

# While LightGBM sets up a ranking objective, it keeps the labels' gains in one global table.
_GAIN_TABLE = Lock()


def baseline_params(data: RankingData, config: Config) -> dict[str, Any]:
    """What the objective needs beside the tree settings, once it is known to take the data."""
    objective, labels = config.objective, data.y
    if data.pairs is not None:
        raise data.error(f"{objective} cannot train on explicit pairs")
    if objective == "regression":
        return {}
    takes_our_gains = objective == "lambdarank" and config.preset != "lightgbm"
    if labels.min() < 0 or (labels % 1).any():
        raise data.error(f"{objective} needs labels that are whole numbers from 0")
    if labels.max() > (highest := 10_000 if takes_our_gains else 30):  # for gains of 2^label
        raise data.error(f"{objective} takes labels up to {highest}")
    if (largest := data.queries.sizes.max()) > LARGEST_QUERY:
        raise data.error(f"{objective} takes up to {LARGEST_QUERY:,} rows a query, not {largest:,}")
    grades = np.arange(labels.max() + 1)
    return {"label_gain": config.conventions.gains(grades).tolist()} if takes_our_gains else {}


def baseline_booster(
    params: dict[str, Any], dataset: lgb.Dataset, rows: RankingData
) -> lgb.Booster:
    dataset.set_label(rows.y).set_group(rows.queries.sizes)
    dataset.set_field("weight", None if rows.weight is None else rows.weight.astype(np.float32))
    if rows.position is not None and params["objective"] != "regression":
        dataset.set_position(np.unique(rows.position, return_inverse=True)[1])
    with _GAIN_TABLE:
        return lgb.Booster(params, dataset)
