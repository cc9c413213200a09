"""What the recipe and the checks know of the data. The parts of a cluster's data add up to it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from gbranknet.data.dataset import RankingData
from gbranknet.data.schema import Schema
from gbranknet.data.timeline import with_timeline
from gbranknet.errors import DataError, DataWarning
from gbranknet.metrics.leaks import leak_evidence, likely_leaks, warn_of_leaks
from gbranknet.model.seen import Seen


@dataclass(frozen=True)
class DataStats:
    """Every field before `schema` adds up, a truth as a count."""

    rows: int
    values: int  # that are not 0, however they are stored
    relevant: int  # rows above their query's lowest label; all, where explicit pairs replace labels
    queries: int = 0
    usable_queries: int = 0
    squared_sizes: int = 0  # of the queries
    labels: tuple[float, ...] = ()  # the few that decide the gain, the top grade and the metric
    has_positions: int = False
    has_pairs: int = False
    is_dated: int = False
    features_vary: int = False
    evidence: Any = 0  # of leaks, as `leak_evidence` gives it
    schema: Schema = field(default_factory=lambda: Schema(0))
    source: str = ""

    @classmethod
    def of(cls, data: RankingData, parts: Sequence[RankingData] = ()) -> Self:
        """`parts` hold the features, where `data` has the same rows without them."""
        if data.pairs is None and not data.has_labels:
            raise data.error("this needs a label on every row (y), or explicit pairs")
        y, parts = np.nan_to_num(data.y), parts or [data]
        lowest = data.queries.expand(data.queries.reduce(np.minimum, y))
        stored = (part.X.data if sparse.issparse(part.X) else part.X for part in parts)
        return cls(
            rows=len(data),
            values=int(sum(map(np.count_nonzero, stored))),
            relevant=int(np.sum(y > lowest)) if data.pairs is None else len(data),
            queries=len(data.queries),
            usable_queries=int(data.usable_queries().sum()),
            squared_sizes=int(np.sum(data.queries.sizes.astype(np.int64) ** 2)),
            labels=(y.min(), y.max(), y[np.argmax((y > 0) & (y != y.round()))]),
            has_positions=data.position is not None,
            is_dated=data.time is not None,
            has_pairs=data.pairs is not None,
            # Joining copies the features, and is needed only if no part has two rows of a query.
            features_vary=any(part.features_vary() for part in parts)
            or RankingData.joined(parts).features_vary(),
            evidence=sum(map(leak_evidence, parts)),
            schema=parts[0].schema,
            source=data.source,
        )

    def __add__(self, other: Self) -> Self:
        sums = vars(self).keys() - {"schema", "source"}
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in sums})


def for_training(data: RankingData, to_split: bool = True) -> RankingData:
    """With what splitting needs worked out once, for all the parts that are cut from it."""
    return with_timeline(data.without_weightless_rows().with_hashes(), to_split)


def check_pairs(stats: DataStats) -> None:
    if stats.rows == stats.queries:
        cause = "every query has one row, so there are no pairs; are the query ids right?"
        raise DataError.about(stats.source, cause)
    if not stats.usable_queries:
        cause = "no query has two different labels, so there are no pairs to rank"
        raise DataError.about(stats.source, cause)


def check_training_data(stats: DataStats) -> dict[str, str]:
    """Returns the likely leaks, of which it warns."""
    check_pairs(stats)
    if stats.schema.width == 0:
        raise DataError.about(stats.source, "there are no features")
    if not stats.features_vary:
        cause = "no feature differs within a query, so no split could rank anything"
        raise DataError.about(stats.source, cause)
    leaks = likely_leaks(stats.evidence, stats.schema)
    warn_of_leaks(leaks)
    return leaks


def warn_of_overlap(data: RankingData, other: RankingData, role: str) -> None:
    """Of queries in both, by their ids or else by their content."""
    warn_of_shared_queries(shared := data.shared_queries(other), role)
    if not shared and (repeats := Seen().plus(data).among(other).sum()):
        message = f"{repeats:,} {role} queries repeat training queries, so its figures are too good"
        warnings.warn(message, DataWarning, stacklevel=3)


def warn_of_shared_queries(shared: int, role: str) -> None:
    if shared:
        message = f"{shared:,} query ids are in both the training and the {role} data"
        advice = "if they are the same queries, its figures are too good"
        warnings.warn(f"{message}; {advice}", DataWarning, stacklevel=3)
