"""Saying why the first run is slow."""

from collections.abc import Callable
from typing import Any

from numba.core.event import Listener


class CompileNotice(Listener):  # type: ignore[misc]
    """numba calls this only when a kernel is not in its cache."""

    def __init__(self, note: Callable[[str], None]) -> None:
        self.note, self.said = note, False

    def on_start(self, event: Any) -> None:
        if not self.said:
            self.said = True
            self.note("compiling kernels for this machine; later runs skip this")

    def on_end(self, event: Any) -> None:
        pass
