"""The learner of a network. A round is one pass over the queries, in a new random order."""

from dataclasses import replace

import numpy as np

from gbranknet.arrays import Floats
from gbranknet.data.dataset import RankingData
from gbranknet.loss.positions import RATE_FOR_NETWORKS, PositionOffsets
from gbranknet.loss.ranknet import RankNetLoss
from gbranknet.model.network import Inputs, Network
from gbranknet.training.config import Config
from gbranknet.training.descent import Adam, pair_gradients, query_gradient
from gbranknet.training.learner import LocalLearner, Result, Split


class NetworkLearner(LocalLearner):
    def __init__(self, data: RankingData, split: Split, config: Config) -> None:
        super().__init__(split.valid, config)
        self._data, self._train, self._params = data, split.train, config.params
        self._scaling = Inputs.fit(data.X, data.schema, squash=bool(config.params["hidden"]))
        self._all_inputs = self._scaling(data.X)
        if split.held_out is not None:
            self._valid_inputs = self._all_inputs[split.held_out]
        elif split.valid:
            self._valid_inputs = self._scaling(split.valid.X)

    def start(self, validate: bool) -> None:
        data, self._inputs, params = self._data, self._all_inputs, self._params
        if validate and self._train is not None:
            data, self._inputs = data.without_features(self._train), self._inputs[self._train]
        self._network = Network(self._scaling, params["hidden"])
        self._rng = np.random.default_rng(self.config.seed)
        self._network.randomise(self._rng)
        rate, decay = params["learning_rate"], params["weight_decay"]
        self._optimiser = Adam(self._network.parameters, rate, decay)
        shown = data.position
        self.offsets = None if shown is None else PositionOffsets(shown, RATE_FOR_NETWORKS)
        # The objective's loss, on one query at a time. Adam makes its scale irrelevant.
        assert not isinstance(self.config.objective, str)
        options = replace(self.config.objective.options, rescale=False)
        self._queries = [(rows, RankNetLoss(q, options, 1)) for rows, q in data.each_usable_query()]

    def step(self) -> None:
        shifts, grad, hess = np.zeros((3, len(self._inputs)))
        if self.offsets:
            shifts = self.offsets.of_rows()
        for k in self._rng.permutation(len(self._queries)):
            rows, loss = self._queries[k]
            if self._params["update"] == "pair":
                for gradient in pair_gradients(self._network, self._inputs[rows], loss, self._rng):
                    self._optimiser.step(gradient)
            else:
                gradient, grad[rows], hess[rows] = query_gradient(
                    self._network, self._inputs[rows], loss, shifts[rows]
                )
                self._optimiser.step(gradient)
        if self.offsets:
            self.offsets.learn(grad, hess)

    def predict_validation(self) -> Floats:
        return self._network.forward(self._valid_inputs)[0]

    def mark_best(self) -> None:
        super().mark_best()
        self._best_parameters = self._network.parameters.copy()

    def result(self) -> Result:
        network = Network(self._scaling, self._network.hidden, self._best_parameters)
        return Result(network, self.offsets.table() if self.offsets else None)
