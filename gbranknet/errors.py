"""What gbranknet raises and warns of. Each message is written for the user to act on.

A message names a keyword as `qid=` or `decimal=","`, in backticks. The command line prints its own
option in that place.
"""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Self


class GBRankNetError(ValueError):
    """The base of every error below."""


class DataError(GBRankNetError):
    """The data cannot be read, or cannot serve the job."""

    @classmethod
    def about(cls, source: str, cause: str) -> Self:
        return cls(f"{source}: {cause}" if source else cause)


class NoRowsError(DataError):
    """A file or a table is empty."""


class ClusterError(GBRankNetError):
    """A Dask cluster cannot be reached, or lost a worker."""


class ModelFileError(GBRankNetError):
    """A model file is damaged, foreign or too new."""


class SettingError(GBRankNetError):
    """An option or parameter is unknown, out of range or unsafe."""


class MissingExtraError(GBRankNetError, ImportError):
    """An optional dependency is not installed."""


class DataWarning(UserWarning):
    """The data was accepted, but something in it deserves a look."""


def unknown(kind: str, name: object, known: Iterable[str]) -> SettingError:
    """The error for a name that is not among `known`, with the nearest spelling or the choices."""
    known = list(known)
    if near := get_close_matches(str(name).lower(), known, n=1):
        return SettingError(f"unknown {kind} {name!r}; did you mean {near[0]!r}?")
    choices = f"; choose from {', '.join(known)}" if len(known) <= 12 else ""
    return SettingError(f"unknown {kind} {name!r}{choices}")


def require_number(
    name: str, value: object, low: float = 0, high: float = math.inf, *, closed: bool = False
) -> None:
    """Refuse a setting that is not between `low` and `high`, which count only if `closed`."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (low < number < high or (closed and number in (low, high) and number < math.inf)):
        span = f"from {low} to {high}" if closed else f"above {low} and below {high}"
        span = span.removesuffix(" and below inf").replace("to inf", "up")
        raise SettingError(f"{name} must be a number {span}, not {value!r}")


def require_count(name: str, value: object, least: int = 1, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        span = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise SettingError(f"{name} must be a whole number, {span}, not {value!r}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"this needs {error.name or module}, which is not installed. "
            f'In your clone of gbranknet, run: pip install ".[{extra}]"'
        ) from None
