"""Which features a solver's tree takes together, as a choice. This only steers the branching.

Neighbouring thresholds each give a subtree much like the others'. One branch on "at least one of these is
used" stands for them all, and its bounds are nearly as high, since such features add little to one another.
"""

import numpy as np

from lcpa.base.arrays import is_sparse
from lcpa.engine.certified.run import Run
from lcpa.engine.mip import queries
from lcpa.engine.mip.formulation import Group

# On ilpd, churn and german the tree has about a tenth of the nodes with choices of 5, and more with 3.
MOST_ALTERNATIVES = 5
# The least mean squared correlation at which two sets of features join.
LEAST_LIKENESS = 0.02
# A tree on fewer features is small anyway. On more, only the strongest are looked at.
FEWEST_FEATURES, MOST_FEATURES = 16, 400
SAMPLE = 2000  # rows


def similar_features(run: Run) -> list[Group]:
    """Disjoint sets of optional features, by average linkage on their squared correlations."""
    domain, problem = run.domain, run.problem
    low, high = domain.low[:-1], domain.high[:-1]
    features = np.flatnonzero((low <= 0) & (high >= 0) & (low < high))
    if len(features) < FEWEST_FEATURES or domain.max_size < 3:
        return []
    if len(features) > MOST_FEATURES:
        features = np.intersect1d(features, queries.ranking(run)[:MOST_FEATURES]).astype(int)
    sample = problem.X[:: -(-problem.n_rows // SAMPLE)][:, features].astype(np.float64)
    sample = sample.toarray() if is_sparse(sample) else sample
    sample = sample - sample.mean(axis=0)
    sample /= np.maximum(np.linalg.norm(sample, axis=0), 1e-100)
    likeness = (sample.T @ sample) ** 2
    np.fill_diagonal(likeness, -np.inf)
    sets, sizes = [[j] for j in features.tolist()], np.ones(len(features))
    while likeness.max(initial=-np.inf) >= LEAST_LIKENESS:
        kept, joining = divmod(int(likeness.argmax()), len(sets))
        merged = np.average(likeness[[kept, joining]], axis=0, weights=sizes[[kept, joining]])
        sets[kept], sets[joining] = sets[kept] + sets[joining], []
        sizes[kept] += sizes[joining]
        likeness[kept] = likeness[:, kept] = np.where(
            sizes[kept] + sizes <= MOST_ALTERNATIVES, merged, -np.inf
        )
        likeness[joining] = likeness[:, joining] = -np.inf
    return [tuple(sorted(members)) for members in sets if len(members) > 1]
