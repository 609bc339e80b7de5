"""The default problems, which test_bounds.py checks against enumeration, reach every counted path."""

import math
from collections import Counter

from medium import DEFAULT_SEEDS, MARGIN, problem_for, search, start_run

from lcpa.engine.certified import tightening
from lcpa_ext.records import COUNTED

# These pay only on more supports than those problems have. test_subset_bound.py, test_choices.py and
# test_blocks.py assert that they reach them.
ON_LARGER_PROBLEMS = {
    "size budget nodes",
    "dropped by slope",
    "closed by subset bound",
    "choices made",
    "choices split",
    "required variables as choices",
    "Hessians by histogram",
    "closed by blocks",
    "paths scanned by blocks",
    "supports scanned by blocks",
}


def test_every_counted_path_is_reached():
    reached = Counter()
    for seed in DEFAULT_SEEDS:
        first, run = start_run(problem_for(seed), 12), start_run(problem_for(seed), 10_000)
        best = search(first, first.domain.task())
        tightening.probe(first, math.inf)
        search(run, run.domain.task(), max(best.values(), default=math.inf) + MARGIN)
        reached.update(name for name, count in zip(COUNTED, run.searcher.counts, strict=True) if count)
        reached["ends probed"] += first.searcher.counts[COUNTED.index("ends probed")]
    assert set(COUNTED) - ON_LARGER_PROBLEMS - set(+reached) == set()
