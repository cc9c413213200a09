"""Names for the array types that cross module boundaries, and checks of arrays from users."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gbranknet.errors import DataError

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Ids: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a two-dimensional NumPy array or a SciPy CSR matrix


def column_counts(truths: Matrix) -> Ints:
    """How many entries of each column are true."""
    return np.asarray(truths.sum(axis=0)).ravel()


def column(values: ArrayLike, name: str, length: int | None = None) -> NDArray[Any]:
    """`values` as a one-dimensional array, of `length` entries if that is given."""
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise DataError(f"{name} must be one-dimensional, but has shape {array.shape}")
    if length is not None and len(array) != length:
        raise DataError(f"{name} has {len(array):,} values, but {length:,} are needed")
    return array


def finite(values: ArrayLike, name: str, length: int | None = None) -> Floats:
    """`values` as a contiguous column of finite floats."""
    array = column(values, name, length)
    try:
        numbers = np.ascontiguousarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must be numbers: {error}") from None
    if not np.isfinite(numbers).all():
        row = np.flatnonzero(~np.isfinite(numbers))[0]
        raise DataError(f"{name} must be finite, but {name}[{row}] is {numbers[row]}")
    return numbers


def weights(values: ArrayLike, name: str, length: int) -> Floats:
    """`values` as a column of weights: none negative, and not all zero."""
    numbers = finite(values, name, length)
    if (numbers < 0).any() or not numbers.any():
        raise DataError(f"{name} must not be negative, or zero throughout")
    return numbers
