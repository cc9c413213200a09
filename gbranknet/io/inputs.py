"""The one way in: whatever a public call is given as data, as RankingData."""

import inspect
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from gbranknet.arrays import Matrix, column, finite
from gbranknet.data.columns import QUERY_NAMES, column_names, usual_name
from gbranknet.data.dataset import RankingData
from gbranknet.data.features import as_matrix
from gbranknet.data.schema import OFF, Schema
from gbranknet.errors import DataError, SettingError, unknown
from gbranknet.io.load import load, with_pairs
from gbranknet.io.svmlight.reader import Condense

# Files, a table, RankingData, (X, y, qid), or features whose labels and queries come beside them.
Data: TypeAlias = Any

# The keywords of `load` that other calls pass on. They settle the rest themselves.
_OWN = {"sources", "like", "require", "n_jobs", "condense"}
_READING = inspect.signature(load).parameters.keys() - _OWN
# Each is an array, or the name of a column.
_ROLES = ("label", "qid", "doc_id", "position", "propensity", "time", "split_by")
# Validation or test data may lack these. It finds the roles again by their names, if it has them.
TRAINING_ONLY = ("pairs", "gap", "position", "propensity", "time", "split_by")
# Other libraries' names for keywords of ours.
_OUR_NAMES = {
    "cv": "folds",
    "scoring": "metrics",
    "seed": "random_state",
    "threads": "n_jobs",
    "group": "qid",
    "groups": "qid",
    "eval_set": "valid",
}


def as_data(
    source: Data,
    y: Any = None,
    qid: Any = None,
    *,
    like: Schema | None = None,
    require: Collection[str] = ("label", "qid"),
    n_jobs: int | None = None,
    condense: Condense | None = None,
    **options: Any,
) -> RankingData:
    """`source` in the columns of `like`. `options` are `load`'s."""
    if is_triple(source):
        if len(source) != 3 or y is not None or qid is not None:
            raise SettingError("data as a tuple must be (X, y, qid), with no other y or qid")
        source, y, qid = source
    if hasattr(source, "to_delayed"):
        raise SettingError("only the fit, predict and evaluate of DaskRankNet take Dask data")
    options = given_options(options)
    if y is not None and "label" in options:
        raise SettingError("y and `label=` both give the labels")
    options |= {name: value for name, value in [("label", y), ("qid", qid)] if value is not None}
    pairs = options.pop("pairs", None)
    arrays = {role: options.pop(role) for role in _ROLES if _is_array(options.get(role))}
    gap = options.pop("gap", None)
    off = {role: OFF for role in ("position", "propensity", "time") if options.get(role) == OFF}
    require = set(require) - arrays.keys() - ({"label"} if pairs is not None else set())

    if isinstance(source, RankingData):
        if arrays.keys() & {"label", "qid"}:
            raise SettingError("RankingData brings its own y and qid; pass its X to use others")
        _refuse(
            options.keys() - off.keys(), "to RankingData, which is read already; give it to load"
        )
        data = source
    elif are_files(source) or ("qid" not in arrays and _has_roles(source, like, options)):
        if "qid" in arrays:
            raise SettingError("files bring their own query ids, so qid can only name a column")
        if "label" in arrays:
            _refuse(options.keys() & {"lower_is_better"}, "to labels that come as an array")
        options |= {"like": like, "require": require, "n_jobs": n_jobs, "condense": condense}
        data = load(source, **options, pairs=pairs)
        if "label" in arrays:
            data = replace(data, y=finite(arrays["label"], "y", len(data)))
        pairs, like = None, None  # load has seen to both
    else:
        _refuse(
            options.keys() - off.keys(),
            "where X holds only features; it needs a table with a query column",
        )
        if "qid" not in arrays and "qid" not in require:
            arrays["qid"] = np.zeros(np.shape(source)[0], int)
        y, qid = arrays.get("label"), arrays.get("qid")
        data = RankingData.from_arrays(source, y, qid, like=like)

    data = _with_roles(data, arrays, off, gap)
    data = data if like is None else data.conformed_to(like)
    return data if pairs is None else with_pairs(data, pairs, data.schema.layout.decimal)


def as_data_like(source: Data, data: RankingData, options: Mapping[str, Any]) -> RankingData:
    """Validation or test data for `data`. Files and tables are read with the same `options`."""
    if not are_files(source) and column_names(source) is None:
        return as_data(source, like=data.schema)
    own = {*TRAINING_ONLY, *(role for role in _ROLES if _is_array(options.get(role)))}
    return as_data(source, like=data.schema, **{k: options[k] for k in options.keys() - own})


def as_features(source: Data, like: Schema, **options: Any) -> Matrix:
    """The features of `as_data`. Plain ones are spared its work on queries, to score at once."""
    is_plain = isinstance(source, np.ndarray) or not (
        isinstance(source, RankingData)
        or is_triple(source)
        or are_files(source)
        or hasattr(source, "to_delayed")
        or (like.names is None and _has_roles(source, like, {}))
    )
    if is_plain and not options:
        return like.conform(*as_matrix(source, like))
    return as_data(source, like=like, **{"require": (), **options}).X


def are_files(source: Data) -> bool:
    """A path or a pattern, or several."""
    if isinstance(source, list | tuple):
        return len(source) > 0 and all(map(are_files, source))
    return isinstance(source, str | os.PathLike | Iterator | set)


def is_triple(source: Data) -> bool:
    """Whether it is a tuple that starts with a matrix, as (X, y, qid) does and no row does."""
    return isinstance(source, tuple) and len(source) > 0 and len(np.shape(source[0])) == 2


def given_options(options: Mapping[str, Any], also_known: Collection[str] = ()) -> dict[str, Any]:
    """Those that are not None, once all are known to be `load`'s."""
    for name in options:
        if ours := _OUR_NAMES.get(name):
            raise SettingError(f"unknown keyword {name!r}; gbranknet calls that {ours!r}")
        if name not in _READING and name not in also_known:
            raise unknown("keyword", name, [*_READING, *also_known])
    if not isinstance(options.get("weight"), str | None):
        raise SettingError("`weight=` names a column; give an array as `sample_weight=`")
    return {name: value for name, value in options.items() if value is not None}


def _with_roles(
    data: RankingData, arrays: dict[str, Any], off: dict[str, str], gap: Any
) -> RankingData:
    changes: dict[str, Any] = dict.fromkeys(off) | ({} if gap is None else {"gap": gap})
    for role in arrays.keys() - {"label", "qid"}:
        read = finite if role in ("position", "propensity") else column
        changes[role] = values = read(arrays[role], role, len(data))
        if role == "propensity" and not ((values > 0) & (values <= 1)).all():
            raise DataError("a propensity must be above 0 and at most 1")
    return data.with_columns(**changes).with_layout(**off) if changes else data


def _has_roles(source: Data, like: Schema | None, options: Mapping[str, Any]) -> bool:
    """Whether it is a table with more in it than a model's features."""
    if (names := column_names(source)) is None:
        return False
    if like is None or options:
        return True
    if like.names:
        return not set(names) <= set(like.names) - {like.layout.qid, like.layout.doc_id}
    return any(usual_name(name) in QUERY_NAMES for name in names)


def _is_array(role: Any) -> bool:
    return not isinstance(role, str | None)


def _refuse(options: Collection[str], why: str) -> None:
    if options:
        raise SettingError(f"`{min(options)}=` would do nothing {why}")
