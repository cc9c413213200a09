"""From table files to ranking data."""

from __future__ import annotations

import logging
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from gbranknet.data.columns import Table
from gbranknet.data.dataset import RankingData
from gbranknet.data.request import Request
from gbranknet.data.schema import require_features
from gbranknet.data.tables import ColumnChoice
from gbranknet.errors import NoRowsError
from gbranknet.io.files import PathLike, display_name, naming, open_input, uncompressed_name
from gbranknet.io.tables.parquet import Parquet

if TYPE_CHECKING:
    from gbranknet.io.tables.delimited import Delimited

log = logging.getLogger("gbranknet")


@contextmanager
def open_table(
    path: PathLike, kind: str, landmarks: set[str], decimal: str, threads: int
) -> Iterator[Delimited | Parquet]:
    with tempfile.TemporaryDirectory() as scratch:
        plain = Path(path)
        with open_input(path) as stream:
            if not plain.is_file() or uncompressed_name(path) != plain:  # the readers need to seek
                plain = Path(scratch) / "table"
                with open(plain, "wb") as copy:
                    shutil.copyfileobj(stream, copy)
        with naming(path):
            if kind == "parquet":
                file: Delimited | Parquet = Parquet(plain)
            else:
                from gbranknet.io.tables import delimited  # DuckDB takes a while to import

                file = delimited.Delimited(plain, landmarks, decimal, threads, Path(scratch))
        yield file


def read_tables(
    paths: Sequence[PathLike],
    kinds: Sequence[str],
    request: Request,
    threads: int,
    cells: int | None,
) -> Iterator[RankingData]:
    """The files' rows in parts, of about `cells` values if that is given."""
    landmarks, decimal = request.landmarks(), request.layout.decimal
    with ExitStack() as stack:
        files = [
            stack.enter_context(open_table(path, kind, landmarks, decimal, threads))
            for path, kind in zip(paths, kinds, strict=True)
        ]
        with naming(paths[0]):
            columns = ColumnChoice(request, files[0].names)
        columns.spare = [name for name in columns.spare if all(name in f.names for f in files)]
        rows = cells and max(cells // len(files[0].names), 1)
        waiting: list[tuple[PathLike, Table]] = []
        for path, file in zip(paths, files, strict=True):
            with naming(path):
                require_features(sorted(columns.needed), file.names)
                for name in sorted(set(file.names).difference(files[0].names)):
                    log.info("column %r is left out: the first file lacks it", name)
                for table in filter(len, file.read(columns.wanted, columns.as_typed, rows)):
                    if cells or columns.schema or (not waiting and columns.can_start_on(table)):
                        yield columns.apply(table)
                    else:
                        waiting.append((path, table))
        if len(waiting) > 1:
            yield columns.apply(joined(waiting))
        elif waiting:
            with naming(waiting[0][0]):
                yield columns.apply(waiting[0][1])
        elif columns.schema is None:
            raise NoRowsError(f"{display_name(paths[0])}: the file has no rows")


def joined(tables: list[tuple[PathLike, Table]]) -> Table:
    """One table, whose errors still name each row's own file. It empties the parts."""
    starts = np.cumsum([0, *(len(table) for _, table in tables)])

    def where(row: int) -> str:
        part = int(np.searchsorted(starts, row, "right")) - 1
        path, table = tables[part]
        return f"{display_name(path)}, {table.where(row - starts[part])}"

    first = tables[0][1]
    columns = {}
    for name in list(first.columns):
        parts = [table.columns.pop(name) for _, table in tables]
        are_coded = all(isinstance(part, pd.Categorical) and len(part.categories) for part in parts)
        columns[name] = (union_categoricals if are_coded else np.concatenate)(parts)
    return replace(first, columns=columns, where=where)
