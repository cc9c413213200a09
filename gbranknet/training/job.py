"""What a model's training is given."""

from dataclasses import dataclass

from gbranknet.data.dataset import RankingData
from gbranknet.io.files import PathLike
from gbranknet.loss.ranknet import LossOptions
from gbranknet.model.record import Record
from gbranknet.model.trained import TrainedModel
from gbranknet.training.procedure import Progress


@dataclass(frozen=True)
class Job:
    """One call of `fit`, checked. `record` is the model's, apart from what training adds."""

    data: RankingData
    valid: RankingData | None
    record: Record
    loss: LossOptions
    seed: int
    progress: Progress
    init_model: TrainedModel | None
    checkpoint: PathLike | None
