"""From whatever users hold to a feature matrix and its schema."""

import logging
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from gbranknet.arrays import Matrix
from gbranknet.data.columns import Table, refuse_repeats
from gbranknet.data.memory import require_room
from gbranknet.data.queries import Queries
from gbranknet.data.roles import is_constant, is_query_text
from gbranknet.data.schema import Schema, require_features
from gbranknet.errors import DataError
from gbranknet.jit.threads import Partition

log = logging.getLogger("gbranknet")

_ADVICE = ". Correct it, or name the column with `categorical=` or `ignore=`"


def as_matrix(
    X: Any, like: Schema | None = None, queries: Queries | None = None
) -> tuple[Matrix, Schema]:
    """Features as a float array or CSR matrix, with no copy where they are one already.

    Given `like`, a table's columns are read as that schema's are.
    """
    names = None
    if _is_frame_of_floats(X) and not (like and like.categories):  # which may need no copy
        names = tuple(map(str, X.columns))
        refuse_repeats(list(names))
        X = X.to_numpy()
    if not isinstance(X, np.ndarray) and (table := Table.of(X)) is not None:
        schema = (
            like if like and like.names else choose_features(table, list(table.columns), queries)
        )
        table.decimal = schema.layout.decimal
        return encode(table, schema), schema
    try:
        matrix: Matrix = sparse.csr_matrix(X) if sparse.issparse(X) else np.asarray(X)
        if matrix.dtype not in (np.float32, np.float64):
            if matrix.dtype.kind == "c":  # a cast would drop their imaginary parts
                raise TypeError("Complex data not supported")
            matrix = matrix.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"features must be numbers: {error}") from None
    if matrix.ndim != 2:
        raise DataError(
            f"X has shape {matrix.shape}. Reshape your data to have a row for each document"
        )
    if sparse.issparse(matrix) and not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()  # SciPy adds repeated entries up; LightGBM would keep one
    return matrix, Schema(matrix.shape[1], names)


def choose_features(
    table: Table, candidates: list[str], queries: Queries | None, categorical: Collection[str] = ()
) -> Schema:
    """The candidates that hold numbers or categories. The rest are left out, with a note."""
    names, categories = [], {}
    for name in candidates:
        kind = "category" if name in categorical else table.kind(name)
        if kind == "category":
            vocabulary = table.vocabulary(name)
            chosen = name in categorical or name in table.declared_categorical
            if chosen or not _names_the_query(table, name, vocabulary, queries):
                categories[name] = vocabulary
            else:
                kind = "another name for the query"
        if kind in ("number", "category"):
            names.append(name)
        else:
            log.info("column %r is left out: it holds %s", name, kind)
    if categories:
        log.info(
            "categorical: %s", ", ".join(f"{n} ({len(v)} values)" for n, v in categories.items())
        )
    return Schema(len(names), tuple(names), categories=categories)


def encode(table: Table, schema: Schema, dtype: DTypeLike = np.float64) -> Matrix:
    """The schema's columns of `table`, with each category as its place in the vocabulary."""
    names = schema.feature_names
    require_features(names, table.columns)
    require_room(len(table), len(names), dtype)
    X = np.empty((len(table), len(names)), dtype, order="F")

    def fill(first: int, last: int) -> None:
        for k, name in enumerate(names[first:last], first):
            vocabulary = schema.categories.get(name)
            X[:, k] = (
                table.numbers(name, _ADVICE)
                if vocabulary is None
                else table.codes(name, vocabulary)
            )

    if names:
        Partition(np.full(len(names), float(len(table)))).run(fill)
    return X


def _names_the_query(
    table: Table, name: str, vocabulary: tuple[str, ...], queries: Queries | None
) -> bool:
    """Its text, or anything else that is constant within it and shared by hardly any two."""
    if queries is None:
        return False
    is_unique = len(vocabulary) > max(0.8 * len(queries), 20)
    return is_constant(table, name, queries) if is_unique else is_query_text(table, name, queries)


def _is_frame_of_floats(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and set(X.dtypes) <= {np.dtype("f4"), np.dtype("f8")}
