"""A table's columns: their usual names, and whether each holds numbers, categories or neither."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import compress
from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gbranknet.arrays import Floats, Ids
from gbranknet.errors import DataError, DataWarning

QUERY_NAMES = ("qid", "query_id", "queryid", "query")
LABEL_NAMES = ("label", "relevance", "grade")
DOCUMENT_NAMES = ("doc_id", "docid", "document_id")
MISSING_WORDS = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "nan", "NaN", "\\N")

_TRUTH = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE_PATTERN = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?([ T].*)?"
    r"|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)\d\d(\d\d)?([ T].*)?|\d\d?:\d\d.*"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}}.*|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}.*"
)
_LOOKS_NUMERIC = r"[-+−(]*[$€£]?\s*[-−]?[.,]?\d[\d.,\s']*([eE][-+]?\d+)?\s*[%$€£]?[-)]?"


@lru_cache(maxsize=4096)
def usual_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def names_an_id(name: str) -> bool:
    """Also the column that a saved row index leaves behind, which often follows the labels."""
    return bool(
        re.fullmatch(r"(.*_)?u?u?id|index|unnamed:_\d+|__index_level_\d+__|", usual_name(name))
        or re.search(r"[a-z]I[dD]$", name)
    )


def column_names(frame: Any) -> list[str] | None:
    """Of a pandas, polars or Arrow table; None for anything else."""
    if isinstance(frame, np.ndarray):  # narwhals takes longer to say so than scoring does
        return None
    if isinstance(frame, pd.DataFrame):
        return list(map(str, frame.columns))
    return nw.from_native(frame).columns if nw.dependencies.is_into_dataframe(frame) else None


def as_text(values: Any) -> Ids:
    """Ids or categories as text, with "" for a missing one. 7.0 is "7": a gap makes ints floats."""
    codes, names = pd.factorize(np.asarray(values))
    if names.dtype == "datetime64[ns]":  # which would become whole numbers
        names = names.astype("datetime64[us]")
    texts = [str(int(n) if isinstance(n, float) and n.is_integer() else n) for n in names.tolist()]
    spelt: Ids = np.array([*map(str.strip, texts), ""], object)[codes]
    return spelt


@dataclass
class Table:
    """Named columns as arrays. `where` names a row for messages.

    Text may be a `pd.Categorical`, which spares making and hashing a string for each row.
    """

    columns: dict[str, Any]
    where: Callable[[int], str] = "row {}".format
    declared_categorical: set[str] = field(default_factory=set)
    decimal: str = "."

    @classmethod
    def of(cls, frame: Any) -> Self | None:
        """A pandas, polars or Arrow table; None for anything else."""
        if isinstance(frame, cls):
            return frame
        if isinstance(frame, pd.DataFrame):
            names, series = list(map(str, frame.columns)), [c for _, c in frame.items()]
            declared = [isinstance(c.dtype, pd.CategoricalDtype) for c in series]
            whole = [pd.api.types.is_integer_dtype(c) for c in series]
        elif nw.dependencies.is_into_dataframe(frame):
            frame = nw.from_native(frame, eager_only=True)
            names, series = frame.columns, [frame[name] for name in frame.columns]
            declared = [c.dtype in (nw.Categorical, nw.Enum) for c in series]
            whole = [c.dtype.is_integer() for c in series]
        else:
            return None
        refuse_repeats(names)
        table = cls(dict(zip(names, map(values_of, series, whole), strict=True)))
        table.declared_categorical = set(compress(names, declared))
        return table

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def error(self, name: str, row: int, cause: str) -> DataError:
        return DataError(f"{self.where(row)}, column {name!r}: {cause}")

    def numbers(self, name: str, advice: str = "") -> NDArray[Any]:
        """The column as numbers, with NaN for empty cells. Any other text is an error."""
        values: NDArray[Any] = self.columns[name]
        if values.dtype.kind in "fiub":
            return values
        codes, words = self._words(name)
        plain = words.mask(words.isin(MISSING_WORDS), "nan").str.lower().replace(_TRUTH)
        if self.decimal == ",":
            typed = np.zeros(len(words), bool)  # as against numbers that a reader has converted
            typed[codes] = [isinstance(value, str) for value in values]
            plain = plain.mask(typed, plain.str.translate(str.maketrans(",.", ".,")))
        stray = (pd.to_numeric(plain, errors="coerce").isna() & (plain != "nan")).to_numpy()
        if stray.any():
            row = int(stray[codes].argmax())
            word = words[codes[row]]
            if self.decimal == "." and re.fullmatch(r"[-+]?\d+,\d+([eE].*)?", word):
                advice = "; if its comma is a decimal mark, give `decimal=','`"
            elif self.decimal == "," and re.fullmatch(r"[-+]?\d*\.\d+([eE].*)?", word):
                advice = " with a decimal comma; if its point is a decimal mark, give `decimal='.'`"
            raise self.error(name, row, f"{word[:60]!r} is not a number{advice}")
        numbers: Floats = plain.to_numpy(object).astype(np.float64)  # exact, as to_numeric is not
        return numbers[codes]

    def kind(self, name: str) -> str:
        """ "number", "category", or what else the column seems to be."""
        values = self.columns[name]
        if name in self.declared_categorical:
            return "category"
        if values.dtype.kind in "fiub":
            return "number"
        if values.dtype.kind in "Mm":
            return "dates"
        if isinstance(values[pd.notna(values).argmax()], list | dict | np.ndarray):
            return "lists"
        codes, words = self._words(name)
        counts = (
            np.bincount(codes % len(words), minlength=len(words))
            * ~words.isin(MISSING_WORDS).to_numpy()
        )
        if counts @ words.str.fullmatch(DATE_PATTERN).to_numpy(bool) > counts.sum() / 2:
            return "dates"
        numeric = words.str.fullmatch(_LOOKS_NUMERIC) | words.str.lower().isin(["true", "false"])
        distinct, numbers = np.count_nonzero(counts), counts[numeric.to_numpy(bool)]
        if numbers.sum() >= counts.sum() / 2 or np.count_nonzero(numbers) > 0.8 * distinct:
            return "number"
        few = distinct <= min(len(values) / 2, max(255, min(len(values) / 20, 10_000)))
        return "category" if few else "ids or free text"

    def text(self, name: str) -> Ids:
        codes, words = self._words(name)
        spelt: Ids = words.to_numpy(object)[codes]
        return spelt

    def vocabulary(self, name: str) -> tuple[str, ...]:
        return tuple(sorted(set(_as_categories(self._words(name)[1])) - {""}))

    def codes(self, name: str, vocabulary: tuple[str, ...]) -> Floats:
        """Each value's place in `vocabulary`, or NaN where it has none."""
        codes, words = self._words(name)
        words = _as_categories(words)
        places = places_in(vocabulary, words)[codes]
        warn_if_unseen(name, int((words != "").to_numpy()[codes].sum()), places)
        return places

    def _words(self, name: str) -> tuple[NDArray[np.intp], pd.Series]:
        """The column's distinct values as text, and which of them each row has."""
        if isinstance(values := self.columns[name], pd.Categorical):
            distinct = np.r_[values.categories.to_numpy(object), [None]]  # for the code -1
            return values.codes.astype(np.intp), pd.Series(as_text(distinct), dtype=object)
        try:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
        except TypeError:
            raise DataError(f"column {name!r} holds lists or records, not single values") from None
        return codes, pd.Series(as_text(distinct), dtype=object)


def values_of(series: Any, are_whole: bool = False) -> Any:
    """A column of a DataFrame, as `Table` holds it."""
    if isinstance(series.dtype, pd.StringDtype | pd.CategoricalDtype):
        codes, distinct = pd.factorize(series)
        if pd.api.types.infer_dtype(distinct := np.asarray(distinct)) == "string":
            return pd.Categorical.from_codes(codes, pd.Index(distinct, object), validate=False)
    elif isinstance(series.dtype, nw.Categorical | nw.Enum):  # Arrow's would lose their nulls
        series = series.cast(nw.String)
    values = unrounded(np.asarray(series.to_numpy()), are_whole, series.to_list)
    return values.astype(object) if values.dtype.kind == "U" else values


def _as_categories(words: pd.Series) -> pd.Series:
    """One spelling, whatever wrote the table: 1.0 is 1, True is true, and NA is missing."""
    words = words.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    words = words.mask(words.str.lower().isin(["true", "false"]), words.str.lower())
    return words.mask(words.isin(MISSING_WORDS), "")


def warn_if_unseen(name: str, given: int, places: Floats) -> None:
    """Mostly unseen values point to another spelling, not to new categories."""
    if given >= 10 and np.count_nonzero(~np.isnan(places)) < given / 2:
        message = f"most values of {name!r} were not seen in training, and count as missing"
        warnings.warn(message, DataWarning, stacklevel=2)


def unrounded(
    values: NDArray[Any], are_whole: bool, as_list: Callable[[], list[Any]]
) -> NDArray[Any]:
    """A gap turns integers into floats, which would make different 64-bit ids equal."""
    if are_whole and values.dtype.kind == "f" and (np.abs(values) >= 2**53).any():
        return np.array(as_list(), object)
    return values


def places_in(vocabulary: tuple[str, ...], words: Any) -> Floats:
    places = pd.Index(vocabulary, dtype=object).get_indexer(pd.Index(words, dtype=object))
    return np.where(places < 0, np.nan, places)


def refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"the column name {repeated[0]!r} is used twice")
