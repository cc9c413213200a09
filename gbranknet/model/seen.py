"""The queries that a model was trained on, known by their content."""

import base64
import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import Hashes, as_bits, mixed
from gbranknet.data.searches import texts_of
from gbranknet.data.timeline import query_times
from gbranknet.errors import DataError

_BYTES = 6


@dataclass(frozen=True)
class Seen:
    """Six bytes of each hash, in base 64, and the last of the queries' times as a number.

    A query is known by its text, and by its rows' features. If other queries have all of those
    rows too, as with coarse features, it is known by them only together with its labels.
    """

    hashes: str = field(default="", repr=False)
    until: float | None = None

    def __post_init__(self) -> None:
        if len(self.hashes) % 8 or not re.fullmatch("[A-Za-z0-9+/]*", self.hashes):
            raise ValueError("its list of queries is unreadable")

    def plus(self, data: RankingData) -> Self:
        """`data` has been through `with_timeline`."""
        by_features, with_labels, *by_text = _hashes(data)
        row, owner = pd.factorize(data.row_hashes())[0], data.queries.expand(by_features)
        one_owner = np.zeros(row.max() + 1, np.uint64)
        one_owner[row] = owner
        is_common = np.bincount(row, one_owner[row] != owner) > 0
        is_telling = data.queries.reduce(np.logical_or, ~is_common[row])
        new = np.concatenate([np.where(is_telling, by_features, with_labels), *by_text])
        packed = np.union1d(new[new > 0], self._decoded()).astype("<u8").view(np.uint8)
        until = None
        if data.time is not None and not (self.hashes and self.until is None):
            until = max(float(data.time.max().astype(np.float64)), self.until or -np.inf)
        return type(self)(
            base64.b64encode(packed.reshape(-1, 8)[:, :_BYTES].tobytes()).decode(), until
        )

    def among(self, data: RankingData) -> NDArray[np.bool_]:
        """For each query of data with the model's features. A later one is always new."""
        seen = np.asarray(np.isin(_hashes(data), self._decoded()).any(axis=0))
        if self.until is not None and seen.any():
            with suppress(DataError):
                if (times := query_times(data)) is not None:
                    seen &= times.astype(np.float64) <= self.until
        return seen

    def _decoded(self) -> Hashes:
        packed = np.frombuffer(base64.b64decode(self.hashes), np.uint8).reshape(-1, _BYTES)
        return np.pad(packed, [(0, 0), (0, 8 - _BYTES)]).view("<u8").ravel()


def _hashes(data: RankingData) -> list[Hashes]:
    """Each query's, in whatever order its rows come. That of an empty text is 0."""
    labels = as_bits(data.y, np.float32).astype(np.uint64) + np.uint64(1)
    rows, counts = data.row_hashes(), True if data.weight is None else data.weight > 0
    hashes = [data.queries.reduce(np.add, mixed(h) * counts) for h in (rows, rows ^ mixed(labels))]
    if data.query_text is not None:
        codes, texts = pd.factorize(texts_of(data))
        digests = [hashlib.sha256(text.encode(errors="replace")).digest()[:8] for text in texts]
        hashes.append((np.frombuffer(b"".join(digests), "<u8") * (texts != ""))[codes])
    return [values >> np.uint64(64 - 8 * _BYTES) for values in hashes]
