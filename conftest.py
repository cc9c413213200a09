import matplotlib
import pytest

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _docstrings_run_in_an_empty_folder(request, tmp_path_factory, monkeypatch):
    if isinstance(request.node, pytest.DoctestItem):
        monkeypatch.chdir(tmp_path_factory.mktemp("doctest"))
