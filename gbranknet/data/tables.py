"""A table as ranking data, once its columns have their parts."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gbranknet.arrays import Floats, Ids
from gbranknet.data.columns import (
    Table,
    usual_name,
)
from gbranknet.data.dataset import RankingData
from gbranknet.data.dates import are_dates
from gbranknet.data.features import choose_features, encode
from gbranknet.data.queries import Queries
from gbranknet.data.request import ROLES, Request
from gbranknet.data.roles import (
    are_clicks,
    is_query_text,
    item_column,
    time_column,
)
from gbranknet.data.schema import OFF, Schema
from gbranknet.errors import DataError, NoRowsError

log = logging.getLogger("gbranknet")


class ColumnChoice:
    """The part that each of these columns plays. What they hold settles what their names do not."""

    def __init__(self, request: Request, present: list[str]) -> None:
        self.request = request
        self.layout, self.candidates, self.categorical, self.spare = request.resolve(present)
        self.schema: Schema | None = None

    @property
    def needed(self) -> set[str]:
        roles = {getattr(self.layout, role) for role in ROLES} - {None, OFF}
        return {*self.candidates, *roles}

    @property
    def wanted(self) -> set[str]:
        is_settled = self.schema or self.request.only_scores
        return self.needed if is_settled else self.needed | set(self.spare)

    @property
    def as_typed(self) -> set[str]:
        """Columns in which 007 is not 7."""
        ids = self.layout.qid, self.layout.doc_id, self.layout.split_by
        return {*self.categorical, *filter(None, ids)}

    def can_start_on(self, table: Table) -> bool:
        """Whether the features are plain without seeing later rows, as categories are not."""
        plain = (table.columns[name].dtype.kind in "fiub" for name in self.candidates)
        return all(plain) and not self.categorical and not table.declared_categorical

    def apply(self, table: Table) -> RankingData:
        """The table's rows. The first table decides the features and roles of any later ones."""
        layout, rows = self.layout, len(table)
        if rows == 0:
            raise NoRowsError("the table has no rows")
        qid = self._query_ids(table, layout.qid) if layout.qid else np.full(rows, "1", object)
        y = np.full(rows, np.nan)
        if layout.label and "label" in self.request.require:
            y = _complete(table, layout.label, "label", -np.inf)
        self.schema = self.schema or self._settle(table, qid, y)
        names = {role: getattr(self.layout, role) for role in ROLES[2:]}
        columns = {r: _read(table, name, r) for r, name in names.items() if name not in (None, OFF)}
        X = encode(table, self.schema, self.request.dtype)
        return RankingData(X, y, qid, replace(self.schema, layout=self.layout), **columns)

    def _settle(self, table: Table, qid: Ids, y: Floats) -> Schema:
        like, only_scores = self.request.like, self.request.only_scores
        schema = like if like and like.names else None
        if not (schema and only_scores):
            queries = Queries.from_ids(qid)
            if not only_scores:
                self._find_roles(table, queries, y)
            schema = schema or choose_features(table, self.candidates, queries, self.categorical)
        used = [role for role in ROLES if role != "label" or role in self.request.require]
        if roles := [f"{role} = {name!r}" for role in used if (name := getattr(self.layout, role))]:
            log.info("columns: %s", ", ".join(roles))
        assert schema is not None
        return schema

    def _find_roles(self, table: Table, queries: Queries, y: Floats) -> None:
        """A column that takes a role is no feature, unless the user or a model has made it one."""
        request, layout, found = self.request, self.layout, {}
        like = request.like.layout if request.like else None
        features = {*map(usual_name, request.features or ()), *map(usual_name, self.categorical)}
        features |= set(map(usual_name, (request.like and request.like.names) or ()))
        names = [n for n in dict.fromkeys(self.candidates + self.spare) if n in table.columns]
        if layout.time is None and layout.qid:
            found["time"] = time_column(table, names, queries)
        is_dated = (found.get("time") or layout.time) not in (None, OFF) or are_dates(queries.ids)
        if is_dated and not (layout.doc_id or layout.item):
            found["item"] = item_column(table, names, queries)
        if layout.query_text is None and layout.qid:
            found["query_text"] = next((n for n in names if is_query_text(table, n, queries)), None)

        on_clicks = are_clicks(y, layout.label or "") and not request.layout.lower_is_better
        if (
            like
            and request.layout.position is None
            and like.label != layout.label
            and not on_clicks
        ):
            found |= {
                "position": None,
                "propensity": request.layout.propensity and layout.propensity,
            }
        named = [n for n in names if usual_name(n) == "position" and "position" not in features]
        if layout.position == OFF:
            self.candidates = [name for name in self.candidates if name not in named]
        if layout.position is None and named and table.kind(named[0]) == "number":
            if on_clicks and not like:
                found["position"] = named[0]
            elif on_clicks or not like:
                log.info("if %r is where each row was shown, say so with `position=`", named[0])
        self.layout = replace(layout, **found)  # type: ignore[arg-type]
        taken = {name for name in found.values() if name and usual_name(name) not in features}
        self.candidates = [name for name in self.candidates if name not in taken]

    def _query_ids(self, table: Table, name: str) -> Ids:
        ids: Ids = table.columns[name]
        if ids.dtype.kind not in "iu":
            ids = table.text(name)
            if (missing := pd.Series(ids, dtype=object).isin([""]).to_numpy()).any():
                raise table.error(name, missing.argmax(), "the query id is missing")
        return ids


def _read(table: Table, name: str, role: str) -> Any:
    if role in ("doc_id", "split_by", "query_text", "item"):
        return table.text(name)
    if role == "time":  # it is parsed once all the parts are together
        return np.asarray(table.columns[name])
    values = _complete(table, name, role, 0)
    if role == "propensity" and (wrong := (values == 0) | (values > 1)).any():
        raise table.error(name, int(wrong.argmax()), "a propensity must be above 0 and at most 1")
    return values


def _complete(table: Table, name: str, role: str, least: float) -> Floats:
    values = table.numbers(name).astype(np.float64)
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).argmin())
        raise table.error(name, row, f"the {role} is missing or not finite")
    if values.min() < least:
        raise table.error(name, int(values.argmin()), f"the {role} is negative")
    if role == "weight" and not values.any():
        raise DataError(f"every weight in column {name!r} is 0")
    return values
