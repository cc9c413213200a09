import numpy as np
import pyarrow as pa

import gbranknet as gb


def test_a_null_in_an_arrow_dictionary_stays_missing():
    kind = pa.array(["a", None, "b", "a"]).dictionary_encode()
    data = gb.load(pa.table({"qid": [1, 1, 2, 2], "label": [0, 1, 0, 1], "kind": kind}))
    assert np.isnan(data.X[:, 0]).tolist() == [False, True, False, False]
