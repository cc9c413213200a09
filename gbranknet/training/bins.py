"""Features as LightGBM's histograms need them."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import lightgbm as lgb
import numpy as np
from scipy import sparse

from gbranknet.arrays import Ints, Matrix
from gbranknet.data.dataset import RankingData
from gbranknet.errors import SettingError
from gbranknet.training.parameters import BY_COLUMN


class Bins:
    """The binned features of `data`, or of its `only` rows, made once for all runs on those.

    LightGBM gets no labels and no groups. The loss holds those, in full precision.
    """

    def __init__(
        self, data: RankingData, settings: dict[str, Any], only: Ints | None = None
    ) -> None:
        self.schema, self._settings = data.schema, without_categories(settings)
        self.columns = np.arange(data.schema.width)
        if sparse.issparse(data.X) and not BY_COLUMN & settings.keys():
            # LightGBM spends time and a kilobyte on each column, even one too rare to split on.
            used, counts = np.unique(data.X.indices, return_counts=True)
            fewest = min(float(settings.get("min_data_in_leaf", 20)), counts.max(initial=0))
            self.columns = used[counts >= fewest]
        self._all = lgb.Dataset(
            self._narrowed(data.X) if only is None else stretches(data.X, only),
            params=self._settings,
            categorical_feature=categorical_columns(settings, data) or "auto",
        ).construct()

    def allow_a_split(self) -> bool:
        return any(self._all.feature_num_bin(k) > 1 for k in range(len(self.columns)))

    def of(self, rows: Ints | RankingData | None) -> lgb.Dataset:
        """The given rows, all rows for None, or other data in the same bins."""
        if rows is None:
            return self._all
        return (
            self.of_matrices([rows.X]) if isinstance(rows, RankingData) else subset(self._all, rows)
        )

    def of_matrices(self, matrices: list[Matrix]) -> lgb.Dataset:
        """Other rows in the same bins. Dense matrices are read where they are, without joining."""
        parts: Any = list(map(self._narrowed, matrices))
        if any(map(sparse.issparse, parts)):
            parts = [sparse.vstack(list(map(sparse.csr_matrix, parts)), "csr")]
        return self._all.create_valid(
            parts if len(parts) > 1 else parts[0], params=self._settings
        ).construct()

    def _narrowed(self, X: Matrix) -> Matrix:
        return X if len(self.columns) == X.shape[1] else X[:, self.columns]


def stretches(X: Matrix, rows: Ints) -> list[Matrix]:
    """Ascending rows of a dense matrix, as views that copy nothing."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    return [X[run[0] : run[-1] + 1] for run in runs]


def subset(dataset: lgb.Dataset, rows: Ints) -> lgb.Dataset:
    """Rows in ascending order. LightGBM's own method would sort them as a Python list."""
    part: Any = dataset.subset([])
    part.used_indices = rows
    return part.construct()  # type: ignore[no-any-return]


@dataclass
class SharedBins:
    """`seconds_spared` is what binning afresh each time would have added."""

    clock: Callable[[], float] = time.perf_counter
    made: dict[Hashable, tuple[Bins, float, Matrix]] = field(default_factory=dict)
    seconds_spared: float = 0.0


_shared: ContextVar[SharedBins | None] = ContextVar("shared bins", default=None)


@contextmanager
def sharing_bins(shared: SharedBins) -> Iterator[None]:
    """Inside, fits on the same matrix share its bins wherever their settings allow."""
    token = _shared.set(shared)
    try:
        yield
    finally:
        _shared.reset(token)


def bins_of(
    data: RankingData, settings: dict[str, Any], only: Ints | None, shareable: bool
) -> Bins:
    if (shared := _shared.get()) is None or not shareable:
        return Bins(data, settings, only)
    binning = lgb.Dataset(None, params=settings).get_params()
    binning |= {name: settings.get(name) for name in ("seed", "min_data_in_leaf", *BY_COLUMN)}
    key = id(data.X), repr(sorted(binning.items())), None if only is None else only.tobytes()
    if key in shared.made:
        bins, seconds, _ = shared.made[key]
        shared.seconds_spared += seconds
    else:
        started, bins = shared.clock(), Bins(data, settings, only)
        shared.made[key] = bins, shared.clock() - started, data.X  # holding X keeps its id unique
    return bins


def without_categories(settings: dict[str, Any]) -> dict[str, Any]:
    """LightGBM's Python package wants `categorical_feature` as an argument, not a parameter."""
    return {name: value for name, value in settings.items() if name != "categorical_feature"}


def categorical_columns(settings: dict[str, Any], data: RankingData) -> list[int]:
    """The data's categorical columns, and those that `categorical_feature` names or numbers."""
    named = settings.get("categorical_feature", [])
    listed = named.split(",") if isinstance(named, str) else np.ravel(np.array(named, object))
    number = {}
    if len(listed):
        number = {str(k): k for k in range(data.schema.width)}
        number |= {name: k for k, name in enumerate(data.feature_names)}
    if missing := [column for column in listed if str(column) not in number]:
        raise SettingError(f"categorical_feature names {missing[0]!r}, which is not a column")
    return sorted({*data.schema.categorical_columns, *(number[str(column)] for column in listed)})
