"""Nothing is lost when a run is interrupted, and a model serves from anywhere."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import CLEAN, SAMPLE

import gbranknet as gb

PROGRAM = [sys.executable, "-m", "gbranknet"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, pipes or fork")


def interrupt_at(wanted, rounds):
    def progress(stage, done, total):
        if stage.startswith(wanted) and done == rounds:
            raise KeyboardInterrupt

    return progress


@pytest.mark.filterwarnings("ignore:.*unfinished fit")
@pytest.mark.parametrize(
    ("settings", "stage"),
    [
        ({"n_rounds": 40}, "training"),
        ({}, "held-out"),
        ({}, "refitting"),
        ({"preset": "best"}, "out-of-fold"),
    ],
)
def test_a_resumed_fit_is_the_uninterrupted_one(data, tmp_path, settings, stage):
    # With nothing random, the two must agree.
    plain = {"extra_trees": False, "feature_fraction": 1, "bagging_fraction": 1}
    plain |= {} if "n_rounds" in settings else {"max_rounds": 40}
    model, path = gb.GBRankNet(**settings, **plain), tmp_path / "checkpoint"
    expected, training = model.fit(data).predict(data), model.training_
    with pytest.raises(KeyboardInterrupt):
        model.fit(data, checkpoint=path, progress=interrupt_at(stage, 15))
    unfinished = gb.load_model(path)
    assert unfinished.n_trees_ == 15 * training.members
    with pytest.raises(gb.SettingError, match="other data or settings"):
        model.fit(gb.make_ranking(), checkpoint=path)

    for way in {"init_model": unfinished}, {"checkpoint": path}:
        seen = []
        model.fit(data, progress=lambda *report, seen=seen: seen.append(report), **way)
        assert seen[0][1] == 16
        assert_allclose(model.predict(data), expected, atol=1e-5)
    assert gb.load_model(path).metadata_.checkpoint is None


def test_trees_are_added_to_a_finished_model(data):
    plain = {"extra_trees": False, "feature_fraction": 1, "bagging_fraction": 1}
    first = gb.GBRankNet(n_rounds=10, **plain).fit(data)
    longer = gb.GBRankNet(n_rounds=15, **plain).fit(data, init_model=first)
    assert_allclose(
        longer.predict(data), gb.GBRankNet(n_rounds=25, **plain).fit(data).predict(data), atol=1e-5
    )


@posix
@pytest.mark.filterwarnings("ignore:.*unfinished fit")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_signal_leaves_the_earlier_model_and_a_checkpoint(tmp_path, name):
    (tmp_path / "model").write_text("earlier")
    command = [
        *PROGRAM,
        "fit",
        SAMPLE,
        "--rounds",
        "999999",
        "-o",
        "model",
        "--checkpoint",
        "saved",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as fit:
        while not (tmp_path / "saved").exists() and fit.poll() is None:
            time.sleep(0.05)
        fit.send_signal(getattr(signal, name))
        assert "Traceback" not in fit.communicate(timeout=60)[1]
    assert (tmp_path / "model").read_text() == "earlier"
    assert gb.load_model(tmp_path / "saved").n_trees_ > 0


def test_an_unwritable_output_fails_before_any_reading(cli):
    assert "no/model" in cli("fit", "missing-too", "-o", "no/model", exit_code=1).stderr


@posix
def test_a_closed_pipe_is_quiet(model, tmp_path):
    model.save(tmp_path / "m")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROGRAM, "predict", tmp_path / "m", SAMPLE], **pipes) as predict:
        predict.stdout.close()
        assert not [line for line in predict.stderr if b"compiling" not in line]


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


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[tune]"' in cli("tune", CLEAN, exit_code=1).stderr


def test_fuzzed_files_with_bounds_checks(tmp_path):
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    fuzzer = os.path.join(os.path.dirname(__file__), "fuzz.py")
    output = subprocess.check_output(
        [sys.executable, fuzzer, "1500"], env=env, text=True, timeout=300
    )
    accepted = np.array(output.split(), int)
    assert ((accepted > 20) & (accepted < 1480)).all()


def test_resuming_keeps_the_offsets_and_the_initial_model(data, model, tmp_path):
    position = data.queries.ranks(data.y + data.X[:, 9])
    given = {"position": position, "checkpoint": tmp_path / "saved", "init_model": model}
    estimator = gb.GBRankNet(n_rounds=40)
    expected = estimator.fit(data, **given).training_.position_offsets
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(data, **given, progress=interrupt_at("training", 39))
    with pytest.raises(gb.SettingError, match="another `init_model"):
        estimator.fit(data, **given | {"init_model": None})
    assert_allclose(estimator.fit(data, **given).training_.position_offsets, expected, rtol=0.05)
