"""Turn a search's log into a proof's tree. Where the log says nothing, the tree has a leaf."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from lcpa.core.constraints import Inequality
from lcpa.core.problem import Problem
from lcpa.proof.checker.readers import MOST_ENTRIES, MOST_WAITING
from lcpa_ext.records import FEATURE, VALUE, Step, StepKind, Task

_MOST_PAIRS = 500_000  # in a tree, which keeps a file under the checker's limit on bytes

Entry = list[Any]
Choices = frozenset[frozenset[int]]


class _Node(NamedTuple):
    chosen: frozenset[int]  # features that are used
    required: frozenset[int]  # variables that are used
    max_size: int
    choices: Choices  # disjoint sets of features, of each of which one is used
    free: frozenset[int]  # the other features that may be

    @property
    def decided(self) -> tuple[frozenset[int], frozenset[int], int]:
        return self.chosen, self.required, self.max_size


class _Split(NamedTuple):
    entry: Entry
    parts: list[_Node]


_UNLOGGED = _Node(frozenset(), frozenset(), -1, frozenset(), frozenset())  # a part that no step is for


def tree_of(problem: Problem, steps: Sequence[Step], variables: Inequality | None) -> list[Entry]:
    """The entries in the file's order: each split is followed by the subtrees of its parts.

    `variables` is the row whose groups the search branched on.
    """
    log, entries, pairs = _Log(problem, steps, variables), list[Entry](), 0
    waiting = [log.root]
    while waiting:
        entry, parts = log.entry_for(waiting.pop())
        open_parts = len(waiting) + len(parts)
        if pairs > _MOST_PAIRS or open_parts > min(MOST_WAITING, MOST_ENTRIES - len(entries) - 1):
            entry, parts = ["leaf"], []
        entries.append(entry)
        waiting += reversed(parts)
        pairs += sum(map(len, entry[1:])) if entry[0] == "choose" else len(entry)
    return entries


class _Log:
    """Steps by what their nodes have decided, and by their choices. A node has several if it was suspended,
    or dropped one part after another. Then the one with most free features came first, and is listed last."""

    def __init__(self, problem: Problem, steps: Sequence[Step], variables: Inequality | None) -> None:
        self._count, self._groups = problem.n_features, variables.groups if variables else ()
        self._most_variables = variables.high if variables else math.inf
        self._variable_of = {j: g for g, group in enumerate(self._groups) for j in group}
        before = takewhile(lambda row: row is not variables, problem.rows)
        self._first_group = 2 * self._count + 2 + sum(len(row.groups) for row in before)
        self._size = 2 * self._count + 2 + sum(len(row.groups) for row in problem.rows)

        max_size = min(problem.max_size, max((step.task.max_size for step in steps), default=0))
        self.root = _Node(frozenset(), frozenset(), max_size, frozenset(), frozenset(range(self._count)))
        self._planes: dict[_Node, Task] = {}
        self._splits: dict[Any, dict[Choices, list[Step]]] = defaultdict(dict)
        in_order = sorted(steps, key=lambda step: len(step.task.ranges), reverse=True)
        for step in reversed(in_order):
            task = step.task
            chosen, free = _features(task)
            choices = frozenset(map(frozenset, task.choices))
            if step.kind == StepKind.CHOICE:  # which the task no longer holds
                choices |= {frozenset(free[: step.number])}
            size = min(task.max_size, max_size)
            node = self._narrowed(
                _Node(frozenset(chosen), frozenset(task.required), size, choices, frozenset(free))
            )
            if step.kind == StepKind.PLANE:
                self._planes[node] = task
            elif step.kind != StepKind.POINTS:
                self._splits[node.decided].setdefault(choices, []).append(step)

    def _narrowed(self, node: _Node) -> _Node:
        """Without the features that it has no room for, and with its chosen features' variables."""
        required, free = node.required, node.free
        if self._groups:
            required |= {self._variable_of[j] for j in node.chosen if j in self._variable_of}
        if len(node.chosen) + len(node.choices) >= node.max_size:
            free = frozenset()
        elif len(required) >= self._most_variables:
            free = frozenset(
                j for j in free if j not in self._variable_of or self._variable_of[j] in required
            )
        return _Node(node.chosen, required, node.max_size, node.choices, free)

    def entry_for(self, node: _Node) -> _Split:
        steps = self._splits.get(node.decided, {}).get(node.choices, [])
        last = len(node.chosen) + 1 >= node.max_size  # the checker closes such nodes sooner in batches
        while steps and not last and node not in self._planes:
            match steps[-1].kind:
                case StepKind.BLOCKS:  # the checker makes its own minorants
                    return _Split(["blocks"], [])
                case StepKind.VARIABLE:
                    split = self._by_variables(node, steps)
                case StepKind.SIZE:
                    split = self._by_size(node, steps)
                case StepKind.CHOICE:
                    split = self._by_alternatives(node, steps)
                case _:
                    split = self._by_features(node, steps)
            if len(split.parts) > 1:
                return split
        task = self._planes.get(node)
        if task is None:
            return self._restated(node) or _Split(["leaf"], [])
        columns = (task.ranges[:, FEATURE].astype(int) + 1) % (self._count + 1)
        values = np.nan_to_num(task.ranges[:, VALUE]).clip(-1e20, 1e20).round(5)
        return _Split(["plane", *zip(columns.tolist(), values.tolist(), strict=True)], [])

    def _restated(self, node: _Node) -> _Split | None:
        """The search may go on with a required variable's features as a choice, and logs no step for that."""
        logged = self._splits.get(node.decided, {})
        for variable in sorted(node.required) if logged else ():
            own = node.free.intersection(self._groups[variable])
            if len(own) > 1 and any(own in choices and node.choices < choices for choices in logged):
                return self._taking(node, [sorted(own)])
        return None

    def _by_variables(self, node: _Node, steps: list[Step]) -> _Split:
        cuts, parts = [], []
        while steps and steps[-1].kind == StepKind.VARIABLE:
            variable = steps.pop().number
            cuts.append([self._first_group + variable, 1])
            parts.append(self._narrowed(node._replace(required=node.required | {variable})))
            node = node._replace(free=node.free.difference(self._groups[variable]))
        return _Split(["split", *cuts], [*parts, node])

    def _by_size(self, node: _Node, steps: list[Step]) -> _Split:
        """The first part has the sizes that cost too much to be searched."""
        sizes = sorted({step.number for step in steps if step.kind == StepKind.SIZE}, reverse=True)
        steps[:] = [step for step in steps if step.kind != StepKind.SIZE]
        parts = [self._narrowed(node._replace(max_size=size)) for size in sizes]
        return _Split(["split", *([self._size, size + 1] for size in sizes)], [_UNLOGGED, *parts])

    def _by_alternatives(self, node: _Node, steps: list[Step]) -> _Split:
        """The part that uses none of them is empty."""
        step = steps.pop()
        alternatives = _features(step.task)[1][: step.number]
        released = node._replace(
            choices=node.choices - {frozenset(alternatives)}, free=node.free.union(alternatives)
        )
        entry, parts = self._taking(released, [[j] for j in alternatives])
        return _Split(entry, [*parts[:-1], _UNLOGGED])

    def _by_features(self, node: _Node, steps: list[Step]) -> _Split:
        """Features that the search dropped without a step, as by probing, are split on first."""
        step = steps.pop()
        order = _features(step.task)[1]
        sets = [[j] for j in sorted(node.free.difference(order))]
        tail = set(order[len(order) - step.number :]) if step.kind == StepKind.SUPPORTS else set()
        if step.kind == StepKind.ALTERNATIVES:
            steps.append(step)
        while steps and steps[-1].kind == StepKind.ALTERNATIVES:
            step = steps.pop()
            left = _features(step.task)[1]
            sets.append(left[: step.number])
            order = left[step.number :]
        rest = set(_features(steps[-1].task)[1]) if steps else tail
        sets += [[j] for j in order if j not in rest]
        return self._taking(node, [own for each in sets if (own := [j for j in each if j in node.free])])

    def _taking(self, node: _Node, sets: list[list[int]]) -> _Split:
        """A part that uses some of each set of free features and none of the earlier ones, and the rest."""
        chosen, required, max_size, choices, free = node
        parts = []
        for own in sets:
            free = free.difference(own)
            if len(own) == 1:
                parts.append(self._narrowed(_Node(chosen.union(own), required, max_size, choices, free)))
            else:
                parts.append(
                    self._narrowed(_Node(chosen, required, max_size, choices | {frozenset(own)}, free))
                )
        parts.append(node._replace(free=free))
        if all(len(own) == 1 for own in sets):
            return _Split(["split", *([self._count + 2 + j, 1] for (j,) in sets)], parts)
        return _Split(["choose", *([1 + j for j in own] for own in sets)], parts)


def _features(task: Task) -> tuple[list[int], list[int]]:
    """The chosen ones, and the free ones in the order of the search. A choice's alternatives are neither."""
    features = task.ranges[:, FEATURE].astype(int).tolist()
    return features[1 : task.chosen], features[task.chosen + sum(map(len, task.choices)) :]
