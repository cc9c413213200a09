import numpy as np
import pytest
import reference

import gbranknet as gb
from gbranknet.loss.ranknet import LossOptions, RankNetLoss
from gbranknet.model.network import Inputs, Network
from gbranknet.training.descent import pair_gradients, query_gradient


@pytest.fixture(params=[(), (4,), (4, 3)], ids=str)
def network(request):
    query = gb.make_ranking(1, 12, 3)
    network = Network(Inputs.fit(query.X, query.schema, False), request.param)
    network.parameters[:] = np.random.default_rng(0).normal(size=len(network.parameters))
    return network, network.inputs(query.X), query


@pytest.mark.parametrize("options", [{}, {"pair_weight": "gain", "normalize": 0.75}], ids=str)
def test_the_factorised_gradient_is_the_sum_over_pairs(network, options):
    network, inputs, query = network
    loss = RankNetLoss(query, LossOptions(sigma=1.3, **options))
    summed = sum(pair_gradients(network, inputs, loss, np.random.default_rng(0)))
    reference.assert_close([query_gradient(network, inputs, loss, 0)[0]], [summed])


def test_numerical_derivatives(network):
    network, inputs, query = network
    gradient = query_gradient(network, inputs, RankNetLoss(query, LossOptions()), 0)[0]

    def cost(step):
        moved = Network(network.inputs, network.hidden, network.parameters + step)
        return reference.cost(query.y, moved.forward(inputs)[0])

    steps = 1e-6 * np.eye(len(gradient))
    reference.assert_close([gradient], [np.array([(cost(s) - cost(-s)) / 2e-6 for s in steps])])
