"""A random sample of a data set's pairs, in time linear in its rows."""

import numpy as np

from gbranknet.arrays import Ints
from gbranknet.data.dataset import RankingData
from gbranknet.data.pairs import Pairs
from gbranknet.pairs.order import LabelOrder


def sample_pairs(data: RankingData, most: int) -> Pairs:
    """All the pairs if there are at most `most`, else that many drawn evenly. Seeded."""

    def numbers(count: int) -> Ints:
        if count <= most:
            return np.arange(count)
        return np.sort(np.random.default_rng(0).integers(count, size=most))

    if (listed := data.pairs) is not None:
        chosen = numbers(len(listed))
        pairs = Pairs(*(column[chosen] for column in vars(listed).values()))
    else:
        order = LabelOrder(data.y, data.queries)
        pairs = Pairs.certain(*order.numbered_pairs(numbers(int(order.worse.sum()))))
    return pairs if data.weight is None else pairs.weighted_by(np.sqrt(data.weight))
