"""Turn a search's log into a proof's tree. Where the log says nothing, the tree has a leaf.

A set of features or of variables is held as the bits of an int.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from lcpa.core.constraints import Inequality
from lcpa.core.problem import Problem
from lcpa.proof.checker.readers import MOST_ENTRIES, MOST_WAITING
from lcpa_ext.records import FEATURE, Step, StepKind, Task

_MOST_NUMBERS = 1_000_000  # in a tree, which keeps a file under the checker's limit on bytes
_SPLITS = (
    StepKind.SUPPORTS,
    StepKind.ALTERNATIVES,
    StepKind.CHOICE,
    StepKind.VARIABLE,
    StepKind.SIZE,
    StepKind.BLOCKS,
)

Entry = list[Any]
Choices = frozenset[int]  # disjoint sets of features, of each of which one is used
Decided = tuple[int, int, int]  # the features that are used, the variables that are, and the most features


class _Node(NamedTuple):
    decided: Decided
    choices: Choices
    free: int  # the other features that may be used


class _Split(NamedTuple):
    entry: Entry
    parts: list[_Node | None]  # None for a part that the log has no step for


def tree_of(problem: Problem, steps: Sequence[Step], variables: Inequality | None) -> list[Entry]:
    """The entries in the file's order: each split is followed by the subtrees of its parts.

    `variables` is the row whose groups the search branched on.
    """
    log, entries, numbers = _Log(problem, steps, variables), list[Entry](), 0
    leaf = ["leaf"]
    waiting = [log.root]
    while waiting:
        node = waiting.pop()
        split = node and log.split_of(node)
        room = min(MOST_WAITING, MOST_ENTRIES - len(entries) - 1) - len(waiting)
        if split is None or numbers > _MOST_NUMBERS or len(split.parts) > room:
            entries.append(leaf)
        else:
            entries.append(split.entry)
            waiting += reversed(split.parts)
            numbers += sum(map(len, split.entry[1:]))
    return entries


class _Log:
    """Steps by what their nodes have decided, and by their choices. A node has several if it was suspended,
    or dropped one part after another. Then the one with most free features came first, and is listed last."""

    def __init__(self, problem: Problem, steps: Sequence[Step], variables: Inequality | None) -> None:
        count, groups = problem.n_features, variables.groups if variables else ()
        self._members = [_bits(group) for group in groups]
        self._most_variables = variables.high if variables else count + 1
        self._variable_of = {j: g for g, group in enumerate(groups) for j in group}

        # Coordinates in the file.
        before = takewhile(lambda row: row is not variables, problem.rows)
        self._first_use = count + 2
        self._first_group = 2 * count + 2 + sum(len(row.groups) for row in before)
        self._size = 2 * count + 2 + sum(len(row.groups) for row in problem.rows)

        max_size = min(problem.max_size, max((step.task.max_size for step in steps), default=0))
        self._steps: dict[Decided, dict[Choices, list[Step]]] = defaultdict(dict)
        splits = [step for step in steps if step.kind in _SPLITS]
        splits.sort(key=lambda step: len(step.task.ranges), reverse=True)
        for step in reversed(splits):
            task = step.task
            choices = [*map(_bits, task.choices)]
            if step.kind == StepKind.CHOICE:  # which the task no longer holds
                choices.append(_bits(_free(task)[: step.number]))
            decided = (0, _bits(task.required), min(task.max_size, max_size))
            for j in task.ranges[1 : task.chosen, FEATURE].tolist():
                decided = self._with_feature(decided, int(j))
            self._steps[decided].setdefault(frozenset(choices), []).append(step)
        self.root = self._node((0, 0, max_size), frozenset(), (1 << count) - 1)

    def _with_feature(self, decided: Decided, j: int) -> Decided:
        chosen, required, max_size = decided
        if j in self._variable_of:
            required |= 1 << self._variable_of[j]
        return chosen | 1 << j, required, max_size

    def _node(self, decided: Decided, choices: Choices, free: int) -> _Node | None:
        """Without the features that it has no room for. The checker closes a last feature best in batches."""
        chosen, required, max_size = decided
        if decided not in self._steps or chosen.bit_count() + 1 >= max_size:
            return None
        if required.bit_count() >= self._most_variables:
            free &= ~sum(members for g, members in enumerate(self._members) if not required >> g & 1)
        return _Node(decided, choices, free)

    def split_of(self, node: _Node) -> _Split | None:
        steps = self._steps[node.decided].get(node.choices)
        if steps is None:
            return self._restated(node)
        while steps:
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
        return None

    def _restated(self, node: _Node) -> _Split | None:
        """The search may go on with a required variable's features as a choice, and logs no step for that."""
        _, required, _ = node.decided
        for variable in _members(required):
            own = node.free & self._members[variable]
            if any(own in choices and node.choices < choices for choices in self._steps[node.decided]):
                return self._taking(node, [_members(own)])
        return None

    def _by_variables(self, node: _Node, steps: list[Step]) -> _Split:
        """For the last place, every variable that is left gets a part."""
        (chosen, required, max_size), choices, free = node
        variables = []
        while steps and steps[-1].kind == StepKind.VARIABLE:
            step = steps.pop()
            variables.append(step.number)
        if required.bit_count() + 1 >= self._most_variables:
            left = dict.fromkeys(self._variable_of[j] for j in _free(step.task) if j in self._variable_of)
            variables += [g for g in left if g != step.number and not required >> g & 1]
        parts = []
        for variable in variables:
            parts.append(self._node((chosen, required | 1 << variable, max_size), choices, free))
            free &= ~self._members[variable]
        parts.append(node._replace(free=free))
        return _Split(["split", *([self._first_group + variable, 1] for variable in variables)], parts)

    def _by_size(self, node: _Node, steps: list[Step]) -> _Split:
        """The first part has the sizes that cost too much to be searched."""
        (chosen, required, _), choices, free = node
        sizes = sorted({step.number for step in steps if step.kind == StepKind.SIZE}, reverse=True)
        steps[:] = [step for step in steps if step.kind != StepKind.SIZE]
        parts = [self._node((chosen, required, size), choices, free) for size in sizes]
        return _Split(["split", *([self._size, size + 1] for size in sizes)], [None, *parts])

    def _by_alternatives(self, node: _Node, steps: list[Step]) -> _Split:
        """The part that uses none of them is empty."""
        step = steps.pop()
        alternatives = _free(step.task)[: step.number]
        choice = _bits(alternatives)
        released = _Node(node.decided, node.choices - {choice}, node.free | choice)
        entry, parts = self._taking(released, [[j] for j in alternatives])
        return _Split(entry, [*parts[:-1], None])

    def _by_features(self, node: _Node, steps: list[Step]) -> _Split:
        """Features that the search dropped without a step, as by probing, are split on first."""
        order = _free(steps[-1].task)
        sets = [[j] for j in _members(node.free & ~_bits(order))]
        tail = order[len(order) - steps.pop().number :] if steps[-1].kind == StepKind.SUPPORTS else []
        while steps and steps[-1].kind == StepKind.ALTERNATIVES:
            step = steps.pop()
            left = _free(step.task)
            sets.append(left[: step.number])
            order = left[step.number :]
        rest = set(_free(steps[-1].task) if steps else tail)
        sets += [[j] for j in order if j not in rest]
        return self._taking(node, [own for each in sets if (own := [j for j in each if node.free >> j & 1])])

    def _taking(self, node: _Node, sets: list[list[int]]) -> _Split:
        """A part that uses some of each set of free features and none of the earlier ones, and the rest."""
        decided, choices, free = node
        parts = []
        for own in sets:
            if len(own) == 1:
                free &= ~(1 << own[0])
                parts.append(self._node(self._with_feature(decided, own[0]), choices, free))
            else:
                free &= ~_bits(own)
                parts.append(self._node(decided, choices | {_bits(own)}, free))
        parts.append(node._replace(free=free))
        if all(len(own) == 1 for own in sets):
            return _Split(["split", *([self._first_use + j, 1] for (j,) in sets)], parts)
        return _Split(["choose", *([1 + j for j in own] for own in sets)], parts)


def _free(task: Task) -> list[int]:
    """In the order of the search. A choice's alternatives are not among them."""
    first = task.chosen + sum(map(len, task.choices))
    return list(task.ranges[first:, FEATURE].astype(int).tolist())


def _bits(members: Iterable[int]) -> int:
    return sum(1 << member for member in members)


def _members(bits: int) -> list[int]:
    return [member for member in range(bits.bit_length()) if bits >> member & 1]
