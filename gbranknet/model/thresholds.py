"""Thresholds that decide the same way in float32 and in float64.

Search engines round each feature to float32, which can carry a value that lies on a threshold
across it. So each threshold moves, by less than one float32 step, to the last float64 that rounds
as it does. It stays where the move would matter to the training data, as it can with timestamps.
"""

import numpy as np
from scipy import sparse

from gbranknet.arrays import Floats, Matrix
from gbranknet.model.forest import Forest
from gbranknet.model.nodes import CATEGORY

_ROWS_CHECKED = 10_000


def fit_for_float32(forest: Forest, X: Matrix) -> Forest:
    nodes = forest.nodes
    movable = (
        (nodes.kind != CATEGORY)
        & (np.abs(nodes.threshold) > 1e-30)
        & (np.abs(nodes.threshold) < 1e38)
    )
    moved = nodes.threshold.copy()
    moved[movable] = _last_to_round_alike(moved[movable])
    columns = np.unique(nodes.feature[movable])
    sample = X[:: X.shape[0] // _ROWS_CHECKED + 1][:, columns]
    sample = sample.tocsc() if sparse.issparse(sample) else sample
    for k, column in enumerate(columns):
        values = np.sort(sample[:, k].data if sparse.issparse(sample) else sample[:, k])
        own = np.flatnonzero(nodes.feature == column)
        before, after = (np.searchsorted(values, t[own], "right") for t in (nodes.threshold, moved))
        moved[own] = np.where(before == after, moved[own], nodes.threshold[own])
    return forest.with_thresholds(moved)


def _last_to_round_alike(values: Floats) -> Floats:
    rounded = values.astype(np.float32)
    halfway = (rounded.astype(np.float64) + np.nextafter(rounded, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) == rounded, halfway, np.nextafter(halfway, -np.inf))
