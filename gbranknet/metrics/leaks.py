"""Features that seem to follow from the label."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from gbranknet.arrays import Floats, Ints, column_counts
from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import as_bits
from gbranknet.data.schema import Schema
from gbranknet.errors import DataWarning
from gbranknet.pairs.sampling import sample_pairs

# The share of all pairs that a leak orders; or of those that it can, if they are a fifth or more.
OF_ALL_PAIRS, OF_DECIDED_PAIRS, LEAST_DECIDED = 0.98, 0.995, 0.2
# A column that only relevant rows have must be on this share of them, and on this many.
LEAST_MARKED, FEWEST_MARKED = 0.05, 20
_FEWEST_PAIRS, _MOST_PAIRS, _MOST_ROWS = 50, 2000, 10_000


def leak_evidence(data: RankingData) -> Any:
    """Counts on a sample, which add up over parts of the data: a sparse column for each feature.

    The rows count pairs ordered rightly less wrongly; pairs ordered at all; and for relevant rows
    and then the rest, those with another value than the first of the rest, and those with none. A
    last column has the numbers of pairs and rows.
    """
    pairs = sample_pairs(data, _MOST_PAIRS)
    direction = np.sign(pairs.target - 0.5) * (pairs.weight > 0)
    sides = _relevant_and_other_rows(data)
    ends = np.cumsum([len(pairs), len(pairs), len(sides[0])])
    X, columns = (
        data.X[np.concatenate([pairs.winner, pairs.loser, *sides])],
        np.arange(data.schema.width),
    )
    if sparse.issparse(X):
        columns, narrow = np.unique(X.indices, return_inverse=True)
        X = sparse.csr_matrix((X.data, narrow, X.indptr), (X.shape[0], len(columns)))
    with np.errstate(invalid="ignore"):
        gaps = X[: ends[0]] - X[ends[0] : ends[1]]
    signs = gaps.sign() if sparse.issparse(gaps) else np.sign(gaps)
    np.nan_to_num(signs.data if sparse.issparse(signs) else signs, copy=False)
    counts = [signs.T @ direction, abs(signs).T @ np.abs(direction)]

    relevant, others = as_bits(X[ends[1] : ends[2]]), as_bits(X[ends[2] :])
    missing, usual = as_bits(np.array([np.nan]))[0], 0
    if len(sides[1]) and not sparse.issparse(X):
        usual = others[(others != missing).argmax(axis=0), np.arange(len(columns))]
    blanks = [column_counts(rows == missing) for rows in (relevant, others)]
    for rows, blank in zip((relevant, others), blanks, strict=True):
        counts.append(column_counts(rows != usual) - blank * (usual != missing))
    counts += blanks
    totals = [np.count_nonzero(direction)] * 2 + [*map(len, sides)] * 2
    table = sparse.csr_array(np.c_[np.array(counts), totals])
    columns = np.append(columns, data.schema.width)[table.indices]
    return sparse.csr_array((table.data, columns, table.indptr), (6, data.schema.width + 1))


def likely_leaks(evidence: Any, schema: Schema) -> dict[str, str]:
    """Why each suspect feature is so."""
    columns = np.setdiff1d(evidence.indices, schema.width)
    counts = evidence[:, columns].toarray()
    [pairs, _, relevant, others, _, _] = evidence[:, [-1]].toarray()[:, 0]

    def only_relevant(on_relevant: Floats, on_others: Floats) -> Any:
        share = on_relevant / max(relevant, 1)
        is_plenty = (share >= LEAST_MARKED) & (share * min(relevant, others) >= FEWEST_MARKED)
        return is_plenty & (on_others == 0)

    accuracy, decided = 0.5 + np.abs(counts[0]) / max(pairs, 1) / 2, counts[1]
    is_sure = 0.5 + np.abs(counts[0]) / np.maximum(decided, 1) / 2 >= OF_DECIDED_PAIRS
    kinds = {
        "alone orders {:.1%} of the pairs": (accuracy >= OF_ALL_PAIRS) & (pairs >= _FEWEST_PAIRS),
        "is set only on relevant rows": only_relevant(counts[2], counts[3]),
        "is missing only on relevant rows": only_relevant(counts[4], counts[5]),
        "orders every pair that it tells apart": is_sure
        & (decided >= max(LEAST_DECIDED * pairs, 4 * _FEWEST_PAIRS)),
    }
    leaks = {}
    for k in np.flatnonzero(np.any(list(kinds.values()), axis=0)):
        reason = next(text for text, holds in kinds.items() if holds[k])
        leaks[schema.name_of(columns[k])] = reason.format(accuracy[k])
    return leaks


def accuracy_alone(evidence: Any, column: int) -> float:
    """The share of the pairs that a feature orders by itself, in either direction."""
    return float(0.5 + abs(evidence[0, column]) / max(evidence[0, evidence.shape[1] - 1], 1) / 2)


def warn_of_leaks(leaks: dict[str, str]) -> None:
    for name, reason in leaks.items():
        warnings.warn(f"{name!r} {reason}; does it leak the label?", DataWarning, stacklevel=4)


def describe_leaks(leaks: dict[str, str]) -> str:
    return "; ".join(f"{name!r} {reason}" for name, reason in leaks.items())


def leak_notes(leaks: dict[str, str]) -> list[str]:
    """A paragraph to print beside the figures, if there are any leaks."""
    return [f"These figures may come from a leak: {describe_leaks(leaks)}."] if leaks else []


def _relevant_and_other_rows(data: RankingData) -> list[Ints]:
    """Samples of the rows above and at their query's lowest label, where it has both."""
    queries = data.queries
    is_above = data.y > queries.expand(queries.reduce(np.minimum, data.y))
    counts = queries.expand(queries.reduce(np.maximum, is_above))
    sides = np.flatnonzero(is_above), np.flatnonzero(~is_above & counts)
    return [rows[:: len(rows) // _MOST_ROWS + 1] for rows in sides]
