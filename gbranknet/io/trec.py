"""TREC's relevance judgments (qrels) and runs."""

from __future__ import annotations

import numpy as np
import pandas as pd

from gbranknet.data.columns import Table
from gbranknet.errors import DataError
from gbranknet.io.files import PathLike, naming, open_input


def read_qrels(path: PathLike) -> pd.DataFrame:
    """Read TREC's judgments.

    Parameters
    ----------
    path : path
        Of lines such as `query 0 document label`.

    Returns
    -------
    DataFrame
        With the columns qid, doc_id and label.

    Examples
    --------
    >>> import gbranknet as gb
    >>> from pathlib import Path
    >>> _ = Path("example.qrels").write_text("31 0 d7 2")
    >>> gb.read_qrels("example.qrels").to_dict("records")
    [{'qid': '31', 'doc_id': 'd7', 'label': 2.0}]
    """
    return _read(path, ["qid", "0", "doc_id", "label"], "label")


def read_run(path: PathLike) -> pd.DataFrame:
    """Read a TREC run.

    Parameters
    ----------
    path : path
        Of lines such as `query Q0 document rank score name`.

    Returns
    -------
    DataFrame
        With the columns qid, doc_id and score.

    Examples
    --------
    >>> import gbranknet as gb
    >>> from pathlib import Path
    >>> _ = Path("example.run").write_text("31 Q0 d7 1 0.5 mine")
    >>> gb.read_run("example.run").to_dict("records")
    [{'qid': '31', 'doc_id': 'd7', 'score': 0.5}]
    """
    return _read(path, ["qid", "Q0", "doc_id", "rank", "score", "name"], "score")


def _read(path: PathLike, fields: list[str], number: str) -> pd.DataFrame:
    with open_input(path) as stream:
        text = stream.read().decode("utf-8-sig", "backslashreplace")
    counts = np.array([len(line.split()) for line in text.splitlines()], np.int64)
    lines = np.flatnonzero(counts) + 1
    with naming(path):
        if not len(lines):
            raise DataError("the file has no rows")
        if len(wrong := lines[counts[lines - 1] != len(fields)]):
            raise DataError(f"line {wrong[0]}: expected the fields {' '.join(fields)}")
        words = np.array(text.split(), object).reshape(-1, len(fields)).T
        table = Table(dict(zip(fields, words, strict=True)), lambda row: f"line {lines[row]}")
        values = table.numbers(number)
        if not np.isfinite(values).all():
            raise table.error(number, int(np.isfinite(values).argmin()), "not a finite number")
    return pd.DataFrame(
        {name: table.columns[name] for name in ("qid", "doc_id")} | {number: values}
    )
