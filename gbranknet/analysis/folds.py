"""The splits that every ranker in a comparison is trained and scored on."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gbranknet.arrays import Ints
from gbranknet.data.dataset import RankingData
from gbranknet.data.splits import usable_folds
from gbranknet.errors import DataError, SettingError
from gbranknet.io.load import format_of, load
from gbranknet.training.inputs import as_data, teachable, warn_of_shared_queries

log = logging.getLogger("gbranknet")


class Fold(NamedTuple):
    train: RankingData
    valid: RankingData | None
    test: RankingData


@dataclass(frozen=True)
class Folds:
    """Fold k is scored on the rows `test_rows[k]` of `scored`. Its copies are made on demand."""

    scored: RankingData
    test_rows: list[Ints]
    make: Callable[[int], Fold]
    description: str
    labels: np.ndarray[Any, Any]  # of all the data, which decide the gain and the top grade

    def __iter__(self) -> Iterator[Fold]:
        return map(self.make, range(len(self.test_rows)))

    @cached_property
    def of_queries(self) -> Ints:
        """The fold that scores each query."""
        folds, query = np.zeros(len(self.scored.queries), np.int64), self.scored.queries.numbers()
        for k, rows in enumerate(self.test_rows):
            folds[query[rows]] = k
        return folds


def make_folds(data: Any, test: Any, n_folds: int, seed: int, **options: Any) -> Folds:
    """`data` is RankingData, (X, y, qid), files, or a LETOR folder. `options` are `load`'s."""
    is_folder = isinstance(data, str | os.PathLike) and os.path.isdir(data)
    if is_folder and format_of(data, options.get("file_format")) != "parquet":
        if test is not None:
            raise SettingError("a LETOR folder brings its own test files")
        return _letor(Path(data), options)
    data = teachable(_loaded(data, None, options), "offsets")
    if test is not None:
        if data.pairs is not None and not isinstance(test, RankingData):
            log.info("the pairs are for training; the test data is scored on its labels")
        test = teachable(_loaded(test, data, options | {"pairs": None}), "offsets")
        warn_of_shared_queries(data.shared_queries(test), "test")
        fold, labels = (
            Fold(data.grouped(), None, test),
            np.concatenate([data.y, test.y] if data.has_labels else [test.y]),
        )
        return Folds(test, [np.arange(len(test))], lambda _: fold, "a test set", labels)
    splits = usable_folds(data, n_folds, seed)

    def make(k: int) -> Fold:
        return Fold(data.take(splits[k][0]).grouped(), None, data.take(splits[k][1]))

    return Folds(data, [rows for _, rows in splits], make, f"{n_folds} folds by query", data.y)


def _loaded(source: Any, like: RankingData | None, options: dict[str, Any]) -> RankingData:
    if isinstance(source, RankingData | tuple):
        return as_data(source, like=like.schema if like else None)
    return load(source, **options, like=like)


def _letor(folder: Path, options: dict[str, Any]) -> Folds:
    """Parts S1 to S5, which rotate, or the folders Fold1 to Fold5."""
    parts = [_only(folder, rf"s{k}(\.\w+)*") for k in range(1, 6)]
    folders = [_only(folder, rf"fold{k}") for k in range(1, 6)]
    if all(parts):
        turns = [(parts * 2)[k : k + 5] for k in range(5)]
        files = [[turn[:3], turn[3:4], turn[4:]] for turn in turns]
    elif all(folders):
        roles = [rf"{role}\w*(\.\w+)*" for role in ("train", "vali", "test")]
        files = [[[fold and _only(fold, role)] for role in roles] for fold in folders]
    else:
        files = [[[None]]]
    if not all(path for fold in files for role in fold for path in role):
        raise DataError(
            f"{folder} is a folder, but holds neither S1 to S5 nor Fold1 to Fold5 with a train, a "
            "vali and a test file in each"
        )

    def make(k: int) -> Fold:
        train = load(files[k][0], **options).grouped()
        valid, test = (load(paths, **options, like=train) for paths in files[k][1:])
        warn_of_shared_queries(train.shared_queries(test), "test")
        return Fold(train, valid, test)

    tests = [load(fold[2], **options) for fold in files]
    bare = [test.without_features(np.arange(len(test))) for test in tests]
    if len(RankingData.joined(bare).queries) < sum(len(test.queries) for test in tests):
        bare = [t.with_query_prefix(f"Fold{k}:") for k, t in enumerate(bare, 1)]
    scored = replace(RankingData.joined(bare), source=str(folder))
    rows = np.split(np.arange(len(scored)), np.cumsum([len(test) for test in tests])[:-1])
    return Folds(scored, rows, make, "the five LETOR folds", scored.y)


def _only(folder: Path, pattern: str) -> Path | None:
    paths = [path for path in folder.iterdir() if path.suffix not in (".query", ".group")]
    found = [path for path in paths if re.fullmatch(pattern, path.name.lower())]
    return found[0] if len(found) == 1 else None
