"""A table as ranking data: which column plays which part."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike

from gbranknet.arrays import Floats, Ids
from gbranknet.data.columns import (
    DOCUMENT_NAMES,
    LABEL_NAMES,
    QUERY_NAMES,
    Table,
    names_an_id,
    usual_name,
)
from gbranknet.data.dataset import RankingData
from gbranknet.data.features import choose_features, encode
from gbranknet.data.queries import Queries
from gbranknet.data.roles import are_clicks, is_query_text, may_have_a_role, time_column
from gbranknet.data.schema import OFF, Layout, Schema
from gbranknet.errors import DataError, NoRowsError, SettingError

log = logging.getLogger("gbranknet")

USUAL = {"qid": QUERY_NAMES, "label": LABEL_NAMES, "doc_id": DOCUMENT_NAMES}
_MAY_BE_OFF = ("time", "position", "propensity")
_WORDS = {"qid": "query", "label": "label", "doc_id": "document id"}
ROLES = "qid label doc_id weight position propensity time split_by query_text".split()
_OWN_COLUMN = ROLES[:6]  # the time, for one, may be the query id too


@dataclass(frozen=True)
class Request:
    """What the user said about the columns. `like` is the schema of a model or a training set."""

    layout: Layout
    ignore: Sequence[str] = ()
    features: Sequence[str] | None = None
    categorical: Sequence[str] = ()
    require: Collection[str] = ("label", "qid")
    like: Schema | None = None
    dtype: DTypeLike = np.float64
    only_scores: bool = False  # then no column but the ids and the features matters

    def landmarks(self) -> set[str]:
        """Names of which a header must hold one."""
        names = [*QUERY_NAMES, *LABEL_NAMES, self.layout.qid, self.layout.label]
        if self.like:
            names += [self.like.layout.qid, *(self.like.names or ())]
        return {usual_name(name) for name in names if name}

    def resolve(self, present: list[str]) -> "ColumnChoice":
        """The request in terms of a table's own column names."""
        ignored = {_find(name, present, "`ignore=`") for name in self.ignore}
        roles = {role: self._column_for(role, present, ignored) for role in ROLES}
        own = [roles[role] for role in _OWN_COLUMN]
        if twice := [name for name in own if name not in (None, OFF) and own.count(name) > 1]:
            raise DataError(f"the column {twice[0]!r} cannot play two parts")
        taken = {*own, roles["time"], roles["split_by"]}
        spare = [n for n in present if n not in taken and may_have_a_role(n)]
        spare = [n for n in spare if n not in ignored or usual_name(n) != "position"]
        layout = replace(self.layout, **roles)  # type: ignore[arg-type]
        if self.like and self.like.names:
            if used := ignored.intersection(self.like.names):
                raise DataError(f"{min(used)!r} cannot be ignored: it is a feature of the model")
            self._refuse_other_features(self.like)
            return ColumnChoice(
                self, layout, list(self.like.names), set(self.like.categories), spare
            )
        categorical = {_find(name, present, "`categorical=`") for name in self.categorical}
        if self.features is not None:
            candidates = [_find(name, present, "`features=`") for name in self.features]
            candidates += [name for name in present if name in categorical]
            candidates = [name for name in candidates if name not in ignored]
            if clash := [name for name in candidates if name in (layout.label, layout.position)]:
                raise DataError(f"{clash[0]!r} is the label or the position, and never a feature")
        else:
            candidates = [name for name in present if name not in {*taken, *ignored}]
            for name in [n for n in candidates if names_an_id(n) and n not in categorical]:
                log.info(
                    "column %r is left out as an id; `features=` or `categorical=` keeps it", name
                )
                candidates.remove(name)
        return ColumnChoice(self, layout, list(dict.fromkeys(candidates)), categorical, spare)

    def _refuse_other_features(self, like: Schema) -> None:
        for option, named, known in [
            ("features", set(self.features or ()) - set(self.ignore), like.feature_names),
            ("categorical", set(self.categorical) - set(self.ignore), like.categories),
        ]:
            if others := [name for name in named if usual_name(name) not in map(usual_name, known)]:
                raise SettingError(
                    f"`{option}=` names {min(others)!r}, but the model has settled that"
                )

    def _column_for(self, role: str, present: list[str], ignored: set[str]) -> str | None:
        option = f"`{role}=`"
        if (given := getattr(self.layout, role)) is not None:
            return given if given == OFF and role in _MAY_BE_OFF else _find(given, present, option)
        if role not in USUAL and self.only_scores:
            return None
        if self.like and (remembered := getattr(self.like.layout, role)):
            if remembered == OFF and role in _MAY_BE_OFF:
                return OFF
            if usual_name(remembered) in map(usual_name, present):
                return _find(remembered, present, option)
            if role == "weight" and "label" in self.require:
                log.info("there is no column %r, so the rows are not weighted", remembered)
        spoken_for = {usual_name(getattr(self.layout, other) or "") for other in _OWN_COLUMN}
        spoken_for |= {usual_name(name) for name in (*ignored, *(self.features or ()))}
        if self.like and self.like.names and role not in self.require:
            if role == "label":
                return None  # it would not be read, and the features are settled
            spoken_for |= set(map(usual_name, self.like.names))
        found = [n for n in present if usual_name(n) in set(USUAL.get(role, ())) - spoken_for]
        if len(found) > 1:  # beside an id, "query" is the query's text
            found = [name for name in found if usual_name(name) != "query"]
        if len(found) > 1:
            raise DataError(
                f"{_listed(found)} could each be the {_WORDS[role]}; choose with {option}"
            )
        if not found and role in self.require:
            if usual := [name for name in present if usual_name(name) in USUAL[role]]:
                raise DataError(
                    f"another option takes {usual[0]!r}, so it is not the {_WORDS[role]}; "
                    f"name that with {option}"
                )
            raise DataError(
                f"no {_WORDS[role]} column among {_listed(present)}; name it with {option}"
            )
        return found[0] if found else None


@dataclass
class ColumnChoice:
    """`candidates` may become features. `spare` columns are read in case they have a role."""

    request: Request
    layout: Layout
    candidates: list[str]
    categorical: set[str]
    spare: list[str]
    schema: Schema | None = None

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
        ids = table.columns[name]
        if ids.dtype.kind not in "iu":
            ids = table.text(name)
            if (missing := pd.Series(ids, dtype=object).isin([""]).to_numpy()).any():
                raise table.error(name, missing.argmax(), "the query id is missing")
        return ids


def _read(table: Table, name: str, role: str) -> Any:
    if role in ("doc_id", "split_by", "query_text"):
        return table.text(name)
    if role == "time":  # it is parsed once all the parts are together
        if (missing := pd.Series(table.columns[name]).replace("", None).isna().to_numpy()).any():
            raise table.error(name, int(missing.argmax()), "the time is missing")
        return table.columns[name]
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


def _find(name: str, present: list[str], option: str) -> str:
    """The column of this name or, failing that, the one that differs only in case or spacing."""
    matches = (
        [name] if name in present else [n for n in present if usual_name(n) == usual_name(name)]
    )
    if len(matches) != 1:
        raise DataError(f"{option} names {name!r}, but the columns are {_listed(present)}")
    return matches[0]


def _listed(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if len(names) > 12 else "")
