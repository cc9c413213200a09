"""Parallel work on plain threads.

Kernels release the GIL, so threads scale. numba's own threading layers are avoided because they
abort the process: one when two threads enter a kernel, the other after a fork.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba
import numpy as np
from numpy.typing import ArrayLike

T = TypeVar("T")
R = TypeVar("R")

# A second thread pays only after about this long, as LightGBM's workers spin on between rounds.
NANOSECONDS_WORTH_A_THREAD = 2e6


def thread_count(limit: int | None = None) -> int:
    """`limit` if it is positive, else the usable cores (or `NUMBA_NUM_THREADS`)."""
    return limit if limit and limit > 0 else int(numba.config.NUMBA_NUM_THREADS)


def map_ahead(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """`map` on threads, in order, holding only a few items at a time."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


class Partition:
    """Consecutive items cut into ranges of about equal cost, one for each thread."""

    def __init__(self, nanoseconds: ArrayLike, threads: int | None = None) -> None:
        spent = np.asarray(nanoseconds).cumsum()
        count = min(int(spent[-1] // NANOSECONDS_WORTH_A_THREAD), thread_count(threads))
        cuts = [int(spent.searchsorted(spent[-1] * k / count)) for k in range(1, count)]
        self.ranges = list(zip([0, *cuts], [*cuts, len(spent)], strict=True))

    def run(self, work: Callable[[int, int], object]) -> None:
        """Call `work(first, last)` for every range."""
        mine, *others = self.ranges
        if not others:
            work(*mine)
            return
        with ThreadPoolExecutor(len(others)) as pool:
            running = [pool.submit(work, *part) for part in others]
            work(*mine)
            for future in running:
                future.result()
