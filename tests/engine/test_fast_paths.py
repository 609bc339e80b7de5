"""The seeded problems, which the other tests check against enumeration, reach every counted path."""

from collections import Counter

from medium import MARGIN, SEEDS, oracle_for, problem_for, search, start_run

from lcpa.engine import tightening
from lcpa_ext.records import COUNTED


def test_every_counted_path_is_reached():
    problems = Counter()
    for seed in SEEDS:
        oracle, run = oracle_for(seed)[:12], start_run(problem_for(seed), 12)
        found = search(run, run.domain.task(), oracle[-1].objective + MARGIN if oracle else 1e9)
        assert not oracle or abs(min(found.values()) - oracle[0].objective) < 1e-8
        tightening.probe(run, 1e7)
        problems.update(name for name, count in zip(COUNTED, run.searcher.counts, strict=True) if count)
    assert [name for name in COUNTED if not problems[name]] == [], problems
