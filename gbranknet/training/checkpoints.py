"""Saving an unfinished fit, and going on from it or from a finished model."""

import hashlib
import json
import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from gbranknet.errors import SettingError
from gbranknet.io.files import check_output
from gbranknet.model.file import read_model, record_json, write_model
from gbranknet.model.forest import Forest
from gbranknet.model.record import Checkpoint, Record, Training
from gbranknet.training.job import Job

log = logging.getLogger("gbranknet")

SECONDS_BETWEEN_SAVES = 2.0


@dataclass
class Origin:
    """The trees that a fit starts from: an initial model's, and each member's from a checkpoint."""

    forest: Forest | None = None
    initial: list[str] = field(default_factory=list)
    members: list[list[str]] = field(default_factory=list)
    training: Training | None = None


class Checkpoints:
    def __init__(self, job: Job) -> None:
        self._job, self._path = job, job.checkpoint
        self._due = time.monotonic() + SECONDS_BETWEEN_SAVES
        if self._path is not None:
            check_output(self._path)

    def origin(self) -> Origin:
        """Resume an unfinished checkpoint of this same fit, or else build on the initial model."""
        if self._path is not None and os.path.isfile(self._path):
            text, record = read_model(self._path)
            if record.checkpoint and record.checkpoint.fingerprint != self._fingerprint():
                raise SettingError(
                    f"{self._path} is an unfinished fit of other data or settings; "
                    "delete it, or choose another checkpoint"
                )
            if record.checkpoint:
                origin = _resumed(Forest.from_text(text), record, record.checkpoint)
                model = self._job.init_model
                initial = getattr(model.scorer_, "trees", None) if model else []
                if not (model and model.record_.checkpoint) and initial != origin.initial:
                    raise SettingError(f"{self._path} is an unfinished fit from another init_model")
                return origin
        if (model := self._job.init_model) is None:
            return Origin()
        forest, record = model.scorer_, model.record_
        if not isinstance(forest, Forest):
            raise SettingError("only a model of trees can be continued")
        if record.checkpoint and record.checkpoint.fingerprint == self._fingerprint():
            return _resumed(forest, record, record.checkpoint)
        if record.relative or self._job.record.relative or self._job.record.training.members > 1:
            raise SettingError("the preset 'best' cannot add trees to a model, or have any added")
        return Origin(forest, forest.trees)

    def save_if_due(
        self, snapshot: Callable[[], tuple[Forest, Record, list[int]]], now: bool = False
    ) -> None:
        if self._path is None or not (now or time.monotonic() >= self._due):
            return
        started = time.monotonic()
        forest, record, tree_counts = snapshot()
        if forest.trees:
            marked = replace(record, checkpoint=Checkpoint(self._fingerprint(), tree_counts))
            write_model(self._path, forest.to_text(), marked)
        # However large the model grows, saving it takes at most a twentieth of the time.
        self._due = time.monotonic() + max(SECONDS_BETWEEN_SAVES, 20 * (time.monotonic() - started))

    def finish(self, forest: Forest, record: Record) -> None:
        if self._path is not None:
            write_model(self._path, forest.to_text(), record)

    def _fingerprint(self) -> str:
        job = self._job
        data = [part.fingerprint() for part in (job.data, job.valid) if part]
        settings = json.loads(record_json(job.record))["settings"]
        return hashlib.sha256(repr([data, sorted(settings.items())]).encode()).hexdigest()


def _resumed(forest: Forest, record: Record, checkpoint: Checkpoint) -> Origin:
    log.info("resuming an unfinished fit after round %d", record.training.rounds)
    bounds = pairwise(accumulate(checkpoint.tree_counts, initial=0))
    initial, *members = (forest.trees[start:stop] for start, stop in bounds)
    return Origin(forest, initial, members, record.training)
