"""The queries that a model was trained on, as six bytes of a hash of each, in base 64."""

import base64

import numpy as np
from numpy.typing import NDArray

from gbranknet.data.dataset import RankingData
from gbranknet.data.hashing import Hashes

_BYTES = 6


def remember(data: RankingData, earlier: str = "") -> str:
    hashes = np.union1d(_shortened(data), _decoded(earlier)).astype("<u8")
    return base64.b64encode(hashes.view(np.uint8).reshape(-1, 8)[:, :_BYTES].tobytes()).decode()


def were_seen(data: RankingData, seen: str | None) -> NDArray[np.bool_]:
    """For each query. `data` must have the model's features."""
    return np.isin(_shortened(data), _decoded(seen or ""))


def _shortened(data: RankingData) -> Hashes:
    return data.query_hashes() >> np.uint64(64 - 8 * _BYTES)


def _decoded(text: str) -> Hashes:
    packed = np.frombuffer(base64.b64decode(text), np.uint8).reshape(-1, _BYTES)
    return np.pad(packed, [(0, 0), (0, 8 - _BYTES)]).view("<u8").ravel()
