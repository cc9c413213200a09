"""What the benchmarks share: data, interleaved timing, child processes and tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

import gbranknet as gb
from gbranknet.jit.threads import thread_count

THREADS = thread_count()
SUITE = {
    "mq2008": "mq2008/*",
    "ohsumed": "ohsumed/*",
    "mslr": "mslr/*",
    "yahoo": "yahoo-sample/rank.t*[nt]",
}
TABLES = {
    "news": "news_ebnerd",
    "grocery": "grocery_rebuy",
    "boats": "race_boats",
    "robust03": "search_robust03",
    "homedepot": "product_homedepot",
}


def data_folder() -> Path:
    if "GBRANKNET_DATA" not in os.environ:
        sys.exit("set GBRANKNET_DATA to the folder of real ranking data")
    return Path(os.environ["GBRANKNET_DATA"])


def real_set(name: str) -> gb.RankingData:
    """One set of the small suite, pooled."""
    return gb.load(sorted(data_folder().glob(SUITE[name])))


def table_path(name: str) -> Path:
    return data_folder() / "large" / f"{TABLES[name]}.parquet"


def never_looked_at(qid: np.ndarray) -> np.ndarray:
    """The rows of the fixed half of the queries that settings are never chosen on."""
    number, ids = pd.factorize(qid)
    return np.random.default_rng(2027).permutation(len(ids))[number] % 2 == 1


def web_like(n_queries: int = 2000, seed: int = 0) -> gb.RankingData:
    """Synthetic data in the shape of MSLR-WEB: about 120 rows a query, and 136 features."""
    return gb.make_ranking(n_queries, (40, 200), 136, random_state=seed)


def cache_folder() -> Path:
    folder = Path(tempfile.gettempdir()) / "gbranknet-benchmarks"
    folder.mkdir(exist_ok=True)
    return folder


def web_like_file(n_queries: int = 2000, seed: int = 0) -> Path:
    path = cache_folder() / f"web-{n_queries}-{seed}.svmlight"
    if not path.exists():
        gb.write_svmlight(web_like(n_queries, seed), path)
    return path


def race(runners: Mapping[str, Callable[[], object]], repeats: int = 7) -> dict[str, float]:
    """Median seconds of each runner, taking turns, after one run each to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(repeats + 1):
        for name, run in runners.items():
            started = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - started)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def in_child(code: str) -> dict:
    """Run `code` in a new Python. Returns its dict `result`, with the seconds and peak bytes.

    Peak memory is read as Linux reports it.
    """
    report = (
        "\nimport json, re\n"
        "peak = re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]\n"
        "print(json.dumps({**result, 'peak': 1024 * int(peak)}))"
    )
    started = time.perf_counter()
    command = [sys.executable, "-W", "ignore", "-c", f"result = {{}}\n{code}{report}"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {"seconds": time.perf_counter() - started, **json.loads(output.splitlines()[-1])}


def duration(seconds: float) -> str:
    for unit, scale in [("s", 1), ("ms", 1e3)]:
        if seconds * scale >= 1:
            return f"{float(f'{seconds * scale:.3g}'):g} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def print_table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    """A Markdown table, each row as soon as it is known."""
    header = list(header)
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
