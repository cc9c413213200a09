"""Features that rank suspiciously well by themselves."""

import numpy as np
from scipy import sparse

from gbranknet.arrays import Floats
from gbranknet.data.dataset import RankingData
from gbranknet.data.schema import Schema
from gbranknet.pairs.sampling import sample_pairs

SUSPICIOUS_ACCURACY = 0.98
_FEWEST_PAIRS, _MOST_PAIRS = 50, 2000


def agreement_with_labels(data: RankingData) -> Floats:
    """The sampled pairs that each feature orders rightly less wrongly, and last their count."""
    pairs = sample_pairs(data, _MOST_PAIRS)
    direction = np.sign(pairs.target - 0.5) * (pairs.weight > 0)
    with np.errstate(invalid="ignore"):
        gaps = data.X[pairs.winner] - data.X[pairs.loser]
    signs = gaps.sign() if sparse.issparse(gaps) else np.sign(gaps)
    np.nan_to_num(signs.data if sparse.issparse(signs) else signs, copy=False)
    return np.append(signs.T @ direction, np.count_nonzero(direction))


def likely_leaks(agreement: Floats, schema: Schema) -> dict[str, float]:
    """Such features, with the share of sampled pairs that each orders, in either direction."""
    if (count := agreement[-1]) < _FEWEST_PAIRS:
        return {}
    accuracy = 0.5 + np.abs(agreement[:-1]) / count / 2
    leaks = np.flatnonzero(accuracy >= SUSPICIOUS_ACCURACY)
    names = schema.feature_names if len(leaks) else []
    return {names[column]: float(accuracy[column]) for column in leaks}
