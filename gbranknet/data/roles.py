"""Roles that a column takes unasked, from what it holds: time, query text and shown position."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gbranknet.arrays import Floats
from gbranknet.data.columns import Table, usual_name
from gbranknet.data.dates import are_dates
from gbranknet.data.queries import Queries
from gbranknet.errors import DataWarning

TIME_NAMES = ("timestamp", "date_time", "datetime", "date", "time")
_OF_TIME = r".*(date|time|day|_at$|_on$|^ts$|^dt$).*"
_OF_QUERY_TEXT = (
    r"q|kw|((search|user|raw)_?)?(query|keyword|term|phrase|search)s?(_?(text|str|string))?"
)
_OF_CLICKS = r".*(click|book|purchas|order|cart|conver|bought).*"
# With fewer values, phrases are more likely the names of places or kinds than searches.
FEWEST_PHRASES = 100


def may_have_a_role(name: str) -> bool:
    """Whether a column that is no feature is worth reading for one of these roles."""
    return bool(re.fullmatch(f"{_OF_TIME}|{_OF_QUERY_TEXT}|position", usual_name(name)))


def time_column(table: Table, names: list[str], queries: Queries) -> str | None:
    """The column of dates that is constant within queries, and is alone or has a usual name."""
    dated = [
        name
        for name in names
        if (is_usual := usual_name(name) in TIME_NAMES) or table.columns[name].dtype.kind in "MO"
        if _first_is_a_date(table.columns[name], is_usual)
    ]
    steady = [
        n for n in dated if is_constant(table, n, queries) and are_dates(table.columns[n], True)
    ]
    for wanted in TIME_NAMES:
        if usual := [name for name in steady if usual_name(name) == wanted]:
            return usual[0]
    if are_dates(queries.ids):
        return None
    if len(steady) == 1:
        return steady[0]
    if unclear := steady or [name for name in dated if usual_name(name) in TIME_NAMES]:
        cause = "could each be" if steady else "has gaps or varies within queries, so may not be"
        warnings.warn(
            f"{', '.join(map(repr, unclear))} {cause} the queries' time. A split at random may "
            "give figures that are too good; name the time with `time=`, or give `time='none'`",
            DataWarning,
            stacklevel=2,
        )
    return None


def is_query_text(table: Table, name: str, queries: Queries) -> bool:
    """Text with one value for each query, and either a usual name or many phrases."""
    values = table.columns[name]
    if values.dtype.kind != "O" or not isinstance(values[pd.notna(values).argmax()], str):
        return False
    if not is_constant(table, name, queries) or table.kind(name) in ("dates", "number"):
        return False
    if re.fullmatch(_OF_QUERY_TEXT, usual_name(name)):
        return True
    words = pd.Series(pd.unique(values), dtype=object).astype(str)
    return len(words) > FEWEST_PHRASES and bool(words.str.contains(r"\S\s+\S").mean() > 0.5)


def are_clicks(labels: Floats, name: str) -> bool:
    """Labels of 0 and 1, or counts under a name such as clicks."""
    if re.fullmatch(_OF_CLICKS, usual_name(name)):
        return bool(labels.min() == 0)
    return bool(np.isin(labels, (0, 1)).all())


def _first_is_a_date(values: NDArray[Any], numbers_too: bool) -> bool:
    first = values[pd.notna(values).argmax() :][:1]
    return not isinstance(first[0], list | dict | np.ndarray) and are_dates(first, numbers_too)


def is_constant(table: Table, name: str, queries: Queries) -> bool:
    """Within each query."""
    values, first = table.columns[name], queries.first_rows()
    for rows in slice(1000), slice(None):  # the first rows settle most columns
        codes = pd.factorize(values[rows])[0]
        if (codes != codes[first[rows]]).any():
            return False
    return True
