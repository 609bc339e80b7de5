"""Turn a search's log into a proof's tree. Where the log says nothing, the tree has a leaf."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from lcpa.core.problem import Problem
from lcpa_ext.records import FEATURE, VALUE, Step, StepKind

_MOST_PAIRS = 500_000  # in a tree, which keeps a file under the checker's limit


class _Node(NamedTuple):
    chosen: frozenset[int]
    free: frozenset[int]


def tree_of(problem: Problem, steps: Sequence[Step]) -> list[list[Any]]:
    """The entries in the file's order: each split is followed by the subtrees of its parts."""
    log, entries, pairs = _Log(problem, steps), [], 0
    waiting = [_Node(frozenset(), frozenset(range(problem.n_features)))]
    while waiting:
        node = waiting.pop()
        entry, parts = log.entry_for(node) if pairs < _MOST_PAIRS else (["leaf"], [])
        entries.append(entry)
        waiting += reversed(parts)
        pairs += len(entry)
    return entries


class _Log:
    def __init__(self, problem: Problem, steps: Sequence[Step]) -> None:
        self._count = problem.n_features
        self._planes: dict[_Node, Step] = {}
        self._splits: dict[frozenset[int], list[tuple[list[int], int]]] = defaultdict(list)
        for step in steps:
            features = step.task.ranges[:, FEATURE].astype(int).tolist()
            chosen, free = frozenset(features[1 : step.task.chosen]), features[step.task.chosen :]
            if step.kind == StepKind.PLANE:
                self._planes[_Node(chosen, frozenset(free))] = step
            elif step.kind == StepKind.SUPPORTS:
                self._splits[chosen].append((free, step.number))
        for splits in self._splits.values():
            splits.sort(key=lambda split: len(split[0]))

    def entry_for(self, node: _Node) -> tuple[list[Any], list[_Node]]:
        if step := self._planes.get(node):
            columns = (step.task.ranges[:, FEATURE].astype(int) + 1) % (self._count + 1)
            values = step.task.ranges[:, VALUE].tolist()
            return [
                "plane",
                *(
                    [j, float(f"{v:.6g}")]
                    for j, v in zip(columns.tolist(), values, strict=True)
                    if abs(v) < 1e20
                ),
            ], []
        splits = self._splits.get(node.chosen)
        if not splits:
            return ["leaf"], []
        order, tail = splits.pop()
        # A search that was suspended goes on in a later step, which has fewer free features.
        rest = frozenset(splits[-1][0] if splits else order[len(order) - tail :]) & node.free
        taken = sorted(node.free.difference(order)) + [j for j in order if j in node.free and j not in rest]
        if not taken:
            return self.entry_for(node)
        parts, free = [], node.free
        for j in taken:
            parts.append(_Node(node.chosen | {j}, free := free - {j}))
        return ["split", *([self._count + 2 + j, 1] for j in taken)], [*parts, _Node(node.chosen, free)]
