"""Dates and durations, in the ways that tables spell them."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.tseries.api import guess_datetime_format

from gbranknet.data.columns import DATE_PATTERN, as_text
from gbranknet.errors import DataError, SettingError

_YEARS_1990_TO_2100 = 631_152_000, 4_102_444_800  # in seconds since 1970
_DAY_NUMBER = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"


def are_dates(values: NDArray[Any], numbers_too: bool = False) -> bool:
    """Whether each is a date, or a number like 20240131. Timestamps count with `numbers_too`."""
    if values.dtype.kind == "M":
        return not np.isnat(values).any()
    if numbers_too and values.dtype.kind in "fiu" and _epoch_unit(values):
        return True
    pattern = rf"(?!\d\d?:)(?:{DATE_PATTERN})|{_DAY_NUMBER}"  # a time of day is no date
    return all(
        pd.Series(as_text(pd.unique(part)), dtype=object).str.fullmatch(pattern).all()
        for part in (values[:1], values)  # the first settles nearly every column
    )


def as_times(values: NDArray[Any]) -> NDArray[Any]:
    """Dates as datetime64, and other numbers, such as weeks, as floats."""
    if values.dtype.kind == "M":
        times = values.astype("datetime64[us]")
    else:
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        times = _parsed(pd.Series(as_text(distinct), dtype=object))[codes]
    if (unread := pd.isna(times)).any():
        value = as_text(values[unread][:1])[0]
        raise DataError(f"the time {value!r} is not a date like the others, nor a number")
    return times


def as_duration(gap: Any, times: NDArray[Any]) -> Any:
    """A length in the units of `times`: such as "20d" for dates, and else a number."""
    with suppress(ValueError, TypeError):
        number = (
            pd.to_numeric(gap, errors="coerce") if isinstance(gap, str | int | float) else np.nan
        )
        if times.dtype.kind != "M":
            if number >= 0:
                return float(number)
        elif np.isnan(number) or number == 0:
            with warnings.catch_warnings(action="ignore"):  # pandas prefers D to d
                duration = pd.Timedelta(0 if number == 0 else gap)
            if duration >= pd.Timedelta(0):
                return duration.to_timedelta64().astype("timedelta64[us]")
    wanted = (
        "a duration, such as 20d or 6h" if times.dtype.kind == "M" else "a number, as the time is"
    )
    raise SettingError(f"`gap=` must be {wanted}, not {gap!r}")


def spelt(value: Any) -> str:
    """A time or a duration, without a needless 00:00:00."""
    if isinstance(value, np.datetime64):
        return str(pd.Timestamp(value).floor("s")).removesuffix(" 00:00:00")
    if isinstance(value, np.timedelta64):
        return str(pd.Timedelta(value).ceil("s")).removesuffix(" 00:00:00").removeprefix("0 days ")
    return f"{value:.10g}"


def _parsed(words: pd.Series) -> NDArray[Any]:
    numbers = pd.to_numeric(words, errors="coerce").to_numpy(np.float64)
    if np.isfinite(numbers[0]) and not words.str.fullmatch(_DAY_NUMBER).all():
        unit = _epoch_unit(numbers)
        return _in_utc(numbers, unit=unit) if unit else np.where(np.isinf(numbers), np.nan, numbers)
    if not np.isnat(times := _in_utc(words, format="ISO8601")).any():
        return times
    readings = [_read(words, day_first) for day_first in {False, not words[0][:4].isdigit()}]
    whole = [times for times in readings if not np.isnat(times).any()]
    if len({times.argsort(kind="stable").tobytes() for times in whole}) > 1:
        raise DataError(
            f"dates such as {words[(whole[0] != whole[1]).argmax()]!r} could have the day or the "
            "month first; write them as 2024-01-31, or give `time='none'`"
        )
    # If both readings give one order, the wrong one has a jump of months between two days.
    return (
        min(whole, key=_longest_step) if whole else min(readings, key=lambda t: np.isnat(t).sum())
    )


def _read(words: pd.Series, day_first: bool) -> NDArray[Any]:
    """NaT where a date does not fit that order, though pandas would take it in the other."""
    with warnings.catch_warnings(action="ignore"):
        spelling = guess_datetime_format(words[0], day_first) or "mixed"
        times = _in_utc(words, dayfirst=day_first, format=spelling)
    leading = pd.to_numeric(words.str.extract(r"^(\d\d?)[-/.]\d")[0]).to_numpy(np.float64)
    field = pd.DatetimeIndex(times).day if day_first else pd.DatetimeIndex(times).month
    return np.where((field == leading) | np.isnan(leading), times, np.datetime64("NaT", "us"))


def _longest_step(times: NDArray[Any]) -> Any:
    return np.diff(np.sort(times).astype(np.int64)).max(initial=0)


def _in_utc(values: Any, **options: Any) -> NDArray[Any]:
    times = pd.DatetimeIndex(pd.to_datetime(values, errors="coerce", utc=True, **options))
    return np.asarray(times.tz_localize(None), "datetime64[us]")


def _epoch_unit(numbers: NDArray[Any]) -> str | None:
    first, last = _YEARS_1990_TO_2100
    for power, unit in enumerate(["s", "ms", "us", "ns"]):
        if first * 1000**power <= float(numbers.min()) <= float(numbers.max()) < last * 1000**power:
            return unit
    return None
