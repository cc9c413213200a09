"""Features that rank suspiciously well by themselves."""

import numpy as np
from scipy import sparse

from gbranknet.data.dataset import RankingData
from gbranknet.pairs.sampling import sample_pairs

SUSPICIOUS_ACCURACY = 0.98
_FEWEST_PAIRS, _MOST_PAIRS = 50, 2000


def likely_leaks(data: RankingData) -> dict[str, float]:
    """Such features, with the share of sampled pairs that each orders, in either direction."""
    pairs = sample_pairs(data, _MOST_PAIRS)
    direction = np.sign(pairs.target - 0.5) * (pairs.weight > 0)
    if (count := np.count_nonzero(direction)) < _FEWEST_PAIRS:
        return {}
    with np.errstate(invalid="ignore"):
        gaps = data.X[pairs.winner] - data.X[pairs.loser]
    signs = gaps.sign() if sparse.issparse(gaps) else np.sign(gaps)
    np.nan_to_num(signs.data if sparse.issparse(signs) else signs, copy=False)
    accuracy = 0.5 + np.abs(signs.T @ direction) / count / 2
    leaks = np.flatnonzero(accuracy >= SUSPICIOUS_ACCURACY)
    names = data.feature_names if len(leaks) else []
    return {names[column]: float(accuracy[column]) for column in leaks}
