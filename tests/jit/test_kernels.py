"""Kernels run from any thread, after a fork, and without a cache."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from reference import SAMPLE

import gbranknet as gb

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, pipes or fork")


def test_many_threads_score_at_once(model):
    X = gb.make_ranking(3000).X
    expected = model.booster_.predict(X)
    with ThreadPoolExecutor(8) as pool:
        for start, scores in enumerate(pool.map(lambda k: model.predict(X[k:]), range(16))):
            assert_array_equal(scores, expected[start:])


def load_and_score(path):
    return gb.load_model(path).predict(gb.load(SAMPLE))


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_scoring_after_a_fork(model, tmp_path):
    model.save(tmp_path / "m")
    expected = load_and_score(tmp_path / "m")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(load_and_score, [tmp_path / "m"]).get(60), expected)


def test_kernels_run_where_no_cache_can_be_written():
    code = (
        "import tempfile\n"
        "def refuse(*args, **kwargs): raise PermissionError\n"
        "tempfile.TemporaryFile = refuse  # numba's test of a folder; root passes any other\n"
        "import gbranknet as gb\n"
        "print(gb.evaluate([0, 1], [1, 0], [1, 1], 'mrr'))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'mrr': 0.5}\n"
