"""Reaching a cluster or starting one, and noticing when a worker is lost."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from gbranknet.errors import ClusterError, GBRankNetError, MissingExtraError, import_extra
from gbranknet.jit.threads import thread_count

_SECONDS_BETWEEN_LOOKS = 1.0  # at which workers are alive
_ADVICE = "No model was made. LightGBM may still hold the other workers; restart them"


@contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """A client of the scheduler at this address, or of that many new processes on loopback."""
    distributed = import_extra("distributed", "dask")
    with ExitStack() as stack:
        if workers:
            # Dask's memory limits would pause or restart a worker in the middle of a round.
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=max(thread_count() // workers, 1),
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            scheduler = stack.enter_context(cluster).scheduler_address
        try:
            client = stack.enter_context(distributed.Client(scheduler, timeout=15))
        except (OSError, ValueError) as error:
            raise ClusterError(f"no Dask scheduler answers at {scheduler}: {error}") from None
        yield client


def current_client() -> Any:
    try:
        return import_extra("distributed", "dask").default_client()
    except MissingExtraError:
        raise
    except ValueError:
        raise ClusterError(
            "no Dask client is running; start one with distributed.Client()"
        ) from None


def wait_for(client: Any, futures: list[Any], workers: list[str]) -> list[Any]:
    """The futures' results. Work that is tied to a lost worker would otherwise wait for ever."""
    results: dict[int, Any] = {}
    while len(results) < len(futures):
        for number in sorted(set(range(len(futures))) - results.keys()):
            try:
                results[number] = futures[number].result(timeout=_SECONDS_BETWEEN_LOOKS)
            except TimeoutError:
                _require_alive(client, workers)
            except GBRankNetError:
                raise
            except Exception:
                time.sleep(_SECONDS_BETWEEN_LOOKS)  # the scheduler hears of a death a moment late
                _require_alive(client, workers)
                raise
    return [results[number] for number in range(len(futures))]


def _require_alive(client: Any, workers: list[str]) -> None:
    if lost := set(workers).difference(client.nthreads()):
        raise ClusterError(f"the worker at {min(lost)} was lost. {_ADVICE}") from None
