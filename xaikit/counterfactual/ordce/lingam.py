"""Direct effects by DirectLiNGAM (Shimizu et al., 2011), with the pairwise measure of Hyvarinen and Smith (2013).

causal-learn prunes the graph. The causal order is found here, since the library tests every pair in every round.
"""

import warnings

import numpy as np

from xaikit.arrays import FloatArray


def estimate_effects(Z: FloatArray) -> FloatArray:
    """Effects x causes, from complete rows in which every column varies."""
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    with warnings.catch_warnings(action="ignore"):
        rank = np.argsort(_causal_order(Z))
        no_path_backwards = np.where(rank[:, None] < rank, 0, -1)
        return np.asarray(DirectLiNGAM(prior_knowledge=no_path_backwards).fit(Z).adjacency_matrix_)


def _causal_order(Z: FloatArray) -> list[int]:
    """Each round takes the column that is most like a cause of all others, and regresses it out of them."""
    columns, left, order = np.ascontiguousarray(Z.T), list(range(Z.shape[1])), []
    doubts = np.zeros((len(left), len(left)))
    while left:
        columns = columns - columns.mean(axis=1, keepdims=True)
        columns /= columns.std(axis=1, keepdims=True)
        # Over n - 1, as in the library. So a copy of another column keeps a residual.
        slopes = columns @ columns.T / (len(Z) - 1)
        root = _least_doubted(columns, slopes, doubts)
        order.append(left.pop(root))
        rest = np.arange(len(columns)) != root
        columns, doubts = columns[rest] - np.outer(slopes[root, rest], columns[root]), doubts[np.ix_(rest, rest)]
    return order


def _least_doubted(columns: FloatArray, slopes: FloatArray, doubts: FloatArray) -> int:
    """The column with the least sum of `doubts`: the squared evidence, per other column, that it is the effect.

    A sum only grows, so only the column that leads is tested further. `doubts` keeps the latest value for each pair,
    and those that were large in an earlier round go first.
    """
    own = [_entropy(column) for column in columns]
    sums, untested = np.zeros(len(columns)), ~np.eye(len(columns), dtype=bool)
    while untested[i := int(sums.argmin())].any():
        j = int(np.where(untested[i], doubts[i], -1).argmax())
        forward, backward = (_entropy(columns[b] - slopes[a, b] * columns[a]) for a, b in ((i, j), (j, i)))
        evidence = own[i] + forward - own[j] - backward
        doubts[i, j], doubts[j, i] = max(evidence, 0) ** 2, min(evidence, 0) ** 2
        sums[[i, j]] += doubts[i, j], doubts[j, i]
        untested[i, j] = untested[j, i] = False
    return i


def _entropy(centred: FloatArray) -> float:
    """Of the standardised values, less a Gaussian's, by the approximation of Hyvarinen (1998)."""
    u = centred * np.sqrt(len(centred) / (centred @ centred))
    even, odd = np.log(np.cosh(u)).mean() - 0.37457, u @ np.exp(u * u / -2) / len(u)
    return float(-79.047 * even**2 - 7.4129 * odd**2)
