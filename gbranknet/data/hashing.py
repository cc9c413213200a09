"""Telling equal rows of features apart from others."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gbranknet.arrays import Matrix

CELLS_AT_ONCE = 2**16


def row_hashes(X: Matrix) -> NDArray[np.uint64]:
    """One for each row, the same for equal values however they are stored."""
    multipliers = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype=np.uint64) * 2 + 1
    blocks = [X] if sparse.issparse(X) else np.array_split(X, X.size // CELLS_AT_ONCE + 1)
    return np.concatenate([as_bits(block) @ multipliers for block in blocks])


def as_bits(X: Matrix) -> Matrix:
    """Integers that are equal where the values are, NaN included, and mixed for hashing."""
    if sparse.issparse(X):
        return sparse.csr_matrix((as_bits(X.data), X.indices, X.indptr), X.shape)
    values = np.add(X, 0.0, dtype=np.float64)  # a copy, in which -0.0 is 0.0
    np.copyto(values, np.nan, where=np.isnan(values))
    bits = values.view(np.uint64)
    bits ^= bits >> 32
    return bits
