"""What the user said about a table's columns, in terms of the names that it has."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gbranknet.data.columns import (
    DOCUMENT_NAMES,
    LABEL_NAMES,
    QUERY_NAMES,
    names_an_id,
    usual_name,
)
from gbranknet.data.roles import (
    may_have_a_role,
)
from gbranknet.data.schema import OFF, Layout, Schema
from gbranknet.errors import DataError, SettingError

log = logging.getLogger("gbranknet")

USUAL = {"qid": QUERY_NAMES, "label": LABEL_NAMES, "doc_id": DOCUMENT_NAMES}
_MAY_BE_OFF = ("time", "position", "propensity")
_WORDS = {"qid": "query", "label": "label", "doc_id": "document id"}
ROLES = "qid label doc_id weight position propensity time split_by query_text item".split()
_OWN_COLUMN = ROLES[:6]  # the time, for one, may be the query id too


class Resolved(NamedTuple):
    """`candidates` may become features. `spare` columns are read in case they have a role."""

    layout: Layout
    candidates: list[str]
    categorical: set[str]
    spare: list[str]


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

    def resolve(self, present: list[str]) -> Resolved:
        """The request in terms of a table's own column names."""
        ignored = {_find(name, present, "`ignore=`") for name in self.ignore}
        roles = {role: self._column_for(role, present, ignored) for role in ROLES}
        own = [roles[role] for role in _OWN_COLUMN]
        if twice := [name for name in own if name not in (None, OFF) and own.count(name) > 1]:
            raise DataError(f"the column {twice[0]!r} cannot play two parts")
        taken = {*own, roles["time"], roles["split_by"]}
        spare = [
            n for n in present if may_have_a_role(n) or (names_an_id(n) and not roles["doc_id"])
        ]
        spare = [n for n in (*spare, roles["split_by"]) if n and n not in (*own, roles["time"])]
        spare = [n for n in spare if n not in ignored or usual_name(n) != "position"]
        layout = replace(self.layout, **roles)  # type: ignore[arg-type]
        if self.like and self.like.names:
            if used := ignored.intersection(self.like.names):
                raise DataError(f"{min(used)!r} cannot be ignored: it is a feature of the model")
            self._refuse_other_features(self.like)
            return Resolved(layout, list(self.like.names), set(self.like.categories), spare)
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
        return Resolved(layout, list(dict.fromkeys(candidates)), categorical, spare)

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
