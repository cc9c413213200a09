"""Nothing is lost when a command is interrupted or cannot write."""

import signal
import subprocess
import sys
import time

import pytest
from reference import CLEAN, SAMPLE

import gbranknet as gb

PROGRAM = [sys.executable, "-m", "gbranknet"]


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, pipes or fork")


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


def test_a_missing_extra_names_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[tune]"' in cli("tune", CLEAN, exit_code=1).stderr
