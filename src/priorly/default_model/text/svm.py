"""Linear support vector machines with the squared hinge loss, many at once.

The solver is dual coordinate descent: each row in turn gets the multiplier that is best while the
others stay as they are. The machines share a pass over the rows, as the lanes of one vector.
"""

import numpy as np

from priorly.default_model.text.tfidf import Matrix, Sparse, steps
from priorly.utils.lanes import add_at, lanes, lanewise
from priorly.utils.records import Array

N_PASSES = 4


def fit_machines(
    x: Matrix, signs: Array, biases: Array, costs: Array, variances: Array, order: Array
) -> Array:
    """Return (features, machines) weights w that, for each machine, minimise half of

        sum(w ** 2 / variances) + sum(costs * max(0, 1 - signs * (biases + x @ w)) ** 2).

    `signs` and `costs` are (rows, machines). Neighbouring machines may share a column of
    `variances`. `order` lists the rows as they are to be visited.
    """
    sharing = signs.shape[1] // variances.shape[1]
    # These two make a multiplier's Newton step. Both are zero where a row has no cost.
    lengths = costs / (1 + costs * x.times(variances, power=2).repeat(sharing, axis=1))
    decays = lengths / np.maximum(costs, 1e-30)
    parts = signs, 1 - signs * biases, lengths, decays, np.zeros(signs.shape)
    rows, variances = np.stack(parts, axis=1, dtype=np.float32), variances.repeat(sharing, axis=1)
    weights = np.zeros(variances.shape, np.float32)
    order = order[costs.max(axis=1)[order] > 0]
    _descend(x.arrays(np.float32), order, rows, variances, weights)
    return weights


@lanewise(lambda *arguments: 2 * steps(*arguments), exact=True)
def _descend(x: Sparse, order: Array, rows: Array, variances: Array, weights: Array) -> None:
    indptr, features, values = x
    sums = np.zeros(weights.shape[1], np.float32)
    for i in order:
        own, value_of = features[indptr[i] : indptr[i + 1]], values[indptr[i] :]
        sums[:] = 0
        for j in lanes(len(own), 1):
            f, value = own[j], value_of[j]
            for k in lanes(len(sums)):
                add_at(sums, k + 0 * j, weights[f, k] * value)
        for k in lanes(len(sums)):
            sign, target, multiplier = rows[i, 0, k], rows[i, 1, k], rows[i, 4, k]
            change = (target - sign * sums[k]) * rows[i, 2, k] - multiplier * rows[i, 3, k]
            change = np.maximum(change, -multiplier)
            rows[i, 4, k] = multiplier + change
            sums[k] = sign * change
        if sums.any():
            for j in lanes(len(own), 1):
                f, value = own[j], value_of[j]
                for k in lanes(len(sums)):
                    weights[f, k] += sums[k] * value * variances[f, k]
