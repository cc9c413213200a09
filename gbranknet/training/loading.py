"""`load_model`: a model file as a trained estimator."""

import warnings
from typing import Any

import numpy as np

from gbranknet.errors import DataWarning, ModelFileError
from gbranknet.io.files import PathLike
from gbranknet.metrics.conventions import Conventions
from gbranknet.model.file import read_model
from gbranknet.model.forest import Forest
from gbranknet.model.network import Network
from gbranknet.model.record import Record
from gbranknet.model.relative import source_columns
from gbranknet.model.trained import Scorer
from gbranknet.training.networks import LinearRankNet, NeuralRankNet
from gbranknet.training.ranker import Ranker
from gbranknet.training.trees import GBRankNet

ESTIMATORS: dict[str, type[Ranker]] = {
    estimator.kind: estimator for estimator in (GBRankNet, LinearRankNet, NeuralRankNet)
}


def load_model(path: PathLike) -> Ranker:
    """Open a model that `save` or `gbranknet fit` wrote. Nothing in the file is run."""
    text, record = read_model(path)
    try:
        settings = dict(record.settings)
        if isinstance(settings["convention"], dict):
            settings["convention"] = Conventions(**settings["convention"])
        model = ESTIMATORS[record.kind](**settings)._adopt(_scorer(text, record), record)
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise ModelFileError(f"{path} is damaged: {error}") from None
    if record.checkpoint:
        warnings.warn(f"{path} is the checkpoint of an unfinished fit", DataWarning, stacklevel=2)
    return model


def _scorer(text: str, record: Record) -> Scorer:
    """Checked against the record, since kernels do not check bounds."""
    width = record.schema.width
    if record.kind == GBRankNet.kind:
        forest = Forest.from_text(text)
        _require_columns(record.relative, width)
        _require_columns(forest.nodes.feature, len(source_columns(width, record.relative)))
        return forest
    network = Network.from_text(text)
    _require_columns([*network.inputs.columns, *network.inputs.flag_columns], width)
    return network


def _require_columns(columns: Any, width: int) -> None:
    if np.min(columns, initial=0) < 0 or np.max(columns, initial=0) >= width:
        raise ValueError("its features do not match its record")
