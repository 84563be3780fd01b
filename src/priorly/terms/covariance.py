"""Covariances that can be inverted, and Gaussians with some values blank."""

import numpy as np

from priorly.statistics.comoments import CoMoments
from priorly.statistics.moments import quotient
from priorly.utils.kernels import kernel
from priorly.utils.records import Array

_FLOOR = 1e-8  # The least eigenvalue, so that an inverse keeps about half of a float's digits.


def correlations(statistic: CoMoments, used: Array, shrinkage: float | None) -> Array:
    """Return the correlation matrices of the `used` columns, shrunk toward the identity.

    With blanks each entry comes from the rows that have both columns, so a matrix may not be
    positive definite. An eigenvalue that is too small is raised to the size of the most negative
    one, which shows how far off they can be. Without `shrinkage` it is chosen by the oracle
    approximating shrinkage rule (Chen, Wiesel, Eldar and Hero, 2010).
    """
    counts = np.broadcast_to(statistic.counts(), statistic.products.shape)
    covariance = quotient(statistic.products, counts)[:, used][:, :, used]
    deviation = np.sqrt(np.maximum(np.diagonal(covariance, axis1=1, axis2=2), 0))
    matrices = quotient(covariance, deviation[:, :, None] * deviation[:, None, :])
    d = len(used)
    identity = np.eye(d)
    matrices = np.where(identity, 1, np.clip(matrices, -1, 1))
    amount = np.full(len(matrices), shrinkage or 0.0)
    if shrinkage is None and d > 1:
        n = counts[:, used, used].mean(axis=1)
        squares = (matrices**2).sum(axis=(1, 2))
        amount = np.minimum(quotient(squares + d * d, (n + 1) * (squares - d)), 1)
    matrices = matrices + amount[:, None, None] * (identity - matrices)
    for matrix in matrices:
        try:
            np.linalg.cholesky(matrix - _FLOOR * identity)
        except np.linalg.LinAlgError:
            values, vectors = np.linalg.eigh(matrix)
            matrix[:] = (vectors * np.maximum(values, max(_FLOOR, -values[0]))) @ vectors.T
    return matrices


@kernel(lambda z, _precision, directions, *_: z.size * (z.shape[1] + len(directions)))
def fill_blanks(
    z: Array, precision: Array, directions: Array, half_logs: Array, gains: Array
) -> None:
    """Replace each NaN in centred rows by its mean given the rest of the row.

    The marginal density of the rest is then the full density at the filled row, with the blank
    block B of the precision taken out. For that, `half_logs[row]` gets half of log det(B / 2 pi),
    and `gains[row, k]` gets half of v' inverse(B) v, where v is `directions[k]` at the blanks.
    """
    d = z.shape[1]
    blank = np.empty(d, np.intp)
    lower, solved = np.empty((d, d)), np.empty(d)
    for i in range(len(z)):
        m = 0
        for j in range(d):
            if z[i, j] != z[i, j]:
                z[i, j] = 0.0
                blank[m] = j
                m += 1
        half_logs[i] = -0.5 * m * np.log(2 * np.pi)
        for a in range(m):  # Cholesky's factor, with the reciprocals of its diagonal.
            for b in range(a + 1):
                rest = precision[blank[a], blank[b]]
                for c in range(b):
                    rest -= lower[a, c] * lower[b, c]
                lower[a, b] = rest * lower[b, b] if b < a else 1 / np.sqrt(max(rest, 1e-300))
            half_logs[i] -= np.log(lower[a, a])
        for k in range(len(directions) + 1):
            squares = 0.0
            for a in range(m):
                rest = 0.0
                if k < len(directions):
                    rest = directions[k, blank[a]]
                else:
                    for j in range(d):
                        rest -= precision[blank[a], j] * z[i, j]
                for c in range(a):
                    rest -= lower[a, c] * solved[c]
                solved[a] = rest * lower[a, a]
                squares += solved[a] * solved[a]
            if k < len(directions):
                gains[i, k] = 0.5 * squares
        for a in range(m - 1, -1, -1):
            z[i, blank[a]] = solved[a] * lower[a, a]
            for c in range(a):
                solved[c] -= lower[a, c] * z[i, blank[a]]


@kernel(lambda x, *_: 2 * x.size)
def standardise(x: Array, centre: Array, scale: Array, low: Array, high: Array, z: Array) -> bool:
    """Write `(x - centre) * scale` of clipped values, and say whether any is blank."""
    blanks = 0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            value = low[j] if float(x[i, j]) < low[j] else float(x[i, j])
            z[i, j] = ((high[j] if value > high[j] else value) - centre[j]) * scale[j]
            blanks += int(value != value)
    return blanks > 0
