"""A reservoir is bounded and uniform, however its rows arrive."""

import numpy as np
import pytest

from priorly.data.batches import SchemaHints
from priorly.data.labelled_data import Data
from priorly.sampling import reservoir
from priorly.sampling.reservoir import Reservoir, compacted


@pytest.mark.parametrize("sizes", [[3] * 400, [900, 300], [600] + [2] * 300])
def test_every_update_gets_its_share_of_a_small_sample(sizes, monkeypatch):
    monkeypatch.setattr(reservoir, "SMALL", (200, 200))
    samples, start = (), 0
    for size in sizes:
        x = np.arange(start, start + size, dtype=float)
        (batch,) = Data(x[:, None], x >= 600, 1 + 2.0 * (x >= 600)).batches(SchemaHints())
        samples = compacted((*samples, Reservoir.small(batch)), batch.rows.schema)
        start += size
    sample = Reservoir.merged(samples, batch.rows.schema)
    x = sample.rows.number("column_1")
    assert (len(x), sample.n_seen, sample.total_weight) == (200, 1200, 2400)
    assert (np.diff(x) > 0).all()
    assert (sample.weights == 1 + 2 * (x >= 600)).all()
    assert np.abs(np.bincount((x // 300).astype(int)) - 50).max() < 20
