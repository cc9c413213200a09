"""`load`: any supported input as ranking data."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gbranknet.data.columns import Table, usual_name
from gbranknet.data.dataset import RankingData
from gbranknet.data.request import ROLES, Request
from gbranknet.data.schema import OFF, Layout, Schema
from gbranknet.data.tables import ColumnChoice
from gbranknet.errors import DataError, SettingError, unknown
from gbranknet.io.files import PathLike, display_name, uncompressed_name
from gbranknet.io.svmlight.reader import Condense, SvmlightReader
from gbranknet.io.tables.pairs import read_pairs
from gbranknet.io.tables.reader import read_tables
from gbranknet.jit.threads import thread_count

log = logging.getLogger("gbranknet")

FORMATS = ("svmlight", "csv", "parquet")
CELLS_AT_ONCE = 2**23
_BY_SUFFIX = {".csv": "csv", ".tsv": "csv", ".tab": "csv", ".parquet": "parquet", ".pq": "parquet"}


def load(
    *sources: Any,
    qid: str | None = None,
    label: str | None = None,
    doc_id: str | None = None,
    weight: str | None = None,
    position: str | None = None,
    propensity: str | None = None,
    time: str | None = None,
    gap: Any = None,
    split_by: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    decimal: str | None = None,
    lower_is_better: bool | None = None,
    pairs: Any = None,
    like: Any = None,
    index_base: int | None = None,
    file_format: str | None = None,
    dtype: DTypeLike = "float64",
    require: Collection[str] = ("label", "qid"),
    n_jobs: int | None = None,
    condense: Condense | None = None,
) -> RankingData:
    """Read SVMlight files or tables, keeping the rows in the order given.

    Parameters
    ----------
    *sources : paths, patterns or lists of them; or one pandas, polars or Arrow table
        .csv, .tsv and .parquet files are tables, and any other is SVMlight. Names that end in .gz,
        .bz2 or .xz are decompressed, and "-" is standard input.
    qid, label, doc_id : str
        A table's columns, where they lack the usual names.
    weight : str
        The column of row weights.
    position, propensity : str or "none"
        Where each row of a click log was shown, and the chance that it was looked at. By default
        the column "position", and an estimate. `propensity="none"` measures raw clicks.
    time : str or "none"
        Hold out the latest queries by this column. By default, query ids that are dates, or a
        column of dates that is constant within queries. "none" splits at random.
    gap : duration or number
        The time to leave out before held-out queries, such as "20d". By default, as far as the
        labels are found to look ahead.
    split_by : str
        Keep the queries that share a value of this column, such as a user, on one side of a split.
    features, ignore, categorical : lists of str
        Use only these columns; leave these out; treat these as categories.
    decimal : "." or ","
    lower_is_better : bool
        For finishing positions. Each label becomes 1 / its place in its query.
    pairs : path, table or list
        Explicit preferences, in place of labels: see `RankingData.with_pairs`.
    like : a trained model or RankingData
        Read the same features in the same way, as a model's own methods do.
    index_base : 0 or 1
        The number of an SVMlight file's first feature. By default 0 if it has a feature 0, else 1.
    file_format : "svmlight", "csv" or "parquet"
        Where the name does not say.
    dtype : float64 or float32
        float32 halves the memory, and keeps about seven digits of each value.
    require : collection of "label" and "qid"
        Data that is only to be scored may go without. Its labels are then NaN, and a file without
        queries is one query.
    n_jobs : int
        Threads; by default, every core.
    condense : callable
        Gets (features, schema) for a batch of rows and returns the columns to keep in their place,
        so that the features are never all in memory.

    Returns
    -------
    RankingData

    Examples
    --------
    >>> import gbranknet as gb, pandas as pd
    >>> races = pd.DataFrame({"race": 1, "place": [2, 1, 3], "odds": [4.0, 2.5, 9.0]})
    >>> data = gb.load(races, qid="race", label="place", lower_is_better=True)
    >>> data.feature_names, data.y.round(2).tolist()
    (['odds'], [0.5, 1.0, 0.33])
    """
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise SettingError(f"dtype must be float64 or float32, not {np.dtype(dtype)}")
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    schema: Schema | None = like if like is None or isinstance(like, Schema) else like.schema
    earlier = schema.layout if schema else Layout()
    layout = Layout(
        qid, label, doc_id, weight, position, decimal or earlier.decimal, bool(lower_is_better)
    )
    layout = replace(layout, propensity=propensity, time=time, split_by=split_by)
    only_scores = schema is not None and "label" not in require and pairs is None
    require = set(require) - ({"label"} if pairs is not None else set())
    if pairs is not None and lower_is_better:
        raise SettingError("`lower_is_better=` would do nothing to pairs, which name their winner")
    chosen = None if features is None else _names(features)
    request = Request(
        layout, _names(ignore), chosen, _names(categorical), require, schema, dtype, only_scores
    )

    if len(sources) == 1 and (table := Table.of(sources[0])) is not None:
        if index_base is not None or file_format:
            name = "file_format" if file_format else "index_base"
            raise SettingError(f"`{name}=` would do nothing to a table in memory")
        data = ColumnChoice(request, list(table.columns)).apply(
            replace(table, decimal=layout.decimal)
        )
        if data.schema.layout.qid is None:
            data = replace(data, qid=np.zeros(len(data), int))  # as for an array of features
        if condense:
            data = replace(data, X=condense(data.X, data.schema))
    else:
        paths = expand(sources, file_format)
        if decimal == "," and pairs is None and format_of(paths[0], file_format) == "svmlight":
            raise SettingError("`decimal=` would do nothing to SVMlight, which has decimal points")
        data = _read(paths, file_format, request, index_base, thread_count(n_jobs), condense)
        data = replace(data, source=", ".join(map(display_name, paths)))
    reverse = "label" in require and reverses(lower_is_better, earlier, data.schema.layout)
    if condense:
        data = replace(data, schema=Schema(data.X.shape[1], layout=data.schema.layout))
    elif schema:
        data = data.conformed_to(schema)
    if (time or earlier.time) == OFF:  # SVMlight has no columns, but its query ids may be dates
        data = data.with_layout(time=OFF)
    data = data.with_layout(lower_is_better=False).with_columns(gap=gap)
    if reverse:
        data = data.with_lowest_label_best()
    return data if pairs is None else with_pairs(data, pairs, layout.decimal)


def reverses(stated: bool | None, models: Layout, found: Layout) -> bool:
    """Whether lower labels are better. A model's answer holds only for its own label column."""
    if stated is not None or not models.lower_is_better:
        return bool(stated)
    if usual_name(models.label or "") != usual_name(found.label or ""):
        raise DataError(
            "the model took lower labels as better, but these come from another column; "
            "give `lower_is_better=True` or `lower_is_better=False`"
        )
    log.info("lower labels are better, as in training")
    return True


def expand(sources: Iterable[Any], file_format: str | None = None) -> list[PathLike]:
    """Paths, from paths, lists of them, and patterns that no shell has expanded."""
    paths: list[PathLike] = []
    for source in sources:
        if isinstance(source, str | os.PathLike) and os.path.isdir(source):
            paths += _parquet_parts(Path(source), file_format)
        elif isinstance(source, str | os.PathLike):
            paths += (not os.path.exists(source) and sorted(glob(str(source)))) or [source]
        elif isinstance(source, Iterable) and not hasattr(source, "columns"):
            paths += expand(source, file_format)
        else:
            raise SettingError(
                f"load takes files or one table in memory, not a {type(source).__name__}"
            )
    if not paths:
        raise SettingError("no file to load")
    return paths


def format_of(path: PathLike, stated: str | None = None) -> str:
    if stated is not None and stated not in FORMATS:
        raise unknown("file format", stated, FORMATS)
    return stated or _BY_SUFFIX.get(uncompressed_name(path).suffix.lower(), "svmlight")


def _parquet_parts(folder: Path, file_format: str | None) -> list[Path]:
    """The files of one table as Spark and Dask write it. Another folder may mix train and test."""
    if format_of(folder, file_format) != "parquet":
        raise DataError(f"{folder} is a folder; name its files, as in '{folder}/*.parquet'")
    parts = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "_")))
    if not parts or any(path.is_dir() or format_of(path) != "parquet" for path in parts):
        raise DataError(f"{folder} must hold .parquet files, and no other files or folders")
    return parts


def _read(
    paths: list[PathLike],
    file_format: str | None,
    request: Request,
    index_base: int | None,
    threads: int,
    condense: Condense | None,
) -> RankingData:
    kinds = [format_of(path, file_format) for path in paths]
    if "svmlight" not in kinds:
        if index_base is not None:
            raise SettingError(
                "`index_base=` would do nothing to a table, whose columns have names"
            )
        parts = read_tables(paths, kinds, request, threads, CELLS_AT_ONCE if condense else None)
        if condense:
            parts = (replace(part, X=condense(part.X, part.schema)) for part in parts)
        return _joined_sparingly(list(parts))
    if set(kinds) != {"svmlight"}:
        raise DataError("SVMlight files and tables cannot be read together")
    if (
        {getattr(request.layout, role) for role in ROLES} - {None, OFF}
        or request.ignore
        or request.features
        or request.categorical
    ):
        raise SettingError(
            f"{display_name(paths[0])} is read as SVMlight, which has no named columns; "
            "if it is a table, give `file_format='csv'`"
        )
    reader = SvmlightReader(
        request.require, index_base, request.dtype, threads, condense, CELLS_AT_ONCE
    )
    data = reader.read(paths)
    if request.like and not reader.has_features:  # a model would score each row as all zeros
        raise DataError.about(", ".join(map(display_name, paths)), "there are no features")
    return data


def _joined_sparingly(parts: list[RankingData]) -> RankingData:
    """Empties `parts` as it copies them, so that the features are never in memory twice."""
    if len(parts) == 1:
        return parts[0]
    data = RankingData.joined([replace(part, X=np.empty((len(part), 0))) for part in parts])
    X, start = np.empty((len(data), parts[0].X.shape[1]), parts[0].X.dtype), 0
    while parts:
        part = parts.pop(0).X
        X[start : start + len(part)] = part
        start += len(part)
    return replace(data, X=X)


def with_pairs(data: RankingData, pairs: Any, decimal: str) -> RankingData:
    """As `RankingData.with_pairs`, from files too."""
    if not isinstance(pairs, str | os.PathLike):
        return data.with_pairs(pairs)
    paths = expand([pairs])
    kinds = ["parquet" if format_of(path) == "parquet" else "csv" for path in paths]
    return read_pairs(paths, kinds, decimal, data)


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
