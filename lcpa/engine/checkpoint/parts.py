"""Between the search's tasks and a checkpoint's parts. A part says which models a task holds, and leaves out
all that only steers the search: relaxed values, gain factors and the way of branching."""

import numpy as np

from lcpa.card.data import int_if_whole
from lcpa.core.problem import Problem
from lcpa.engine.certified.domain import Domain
from lcpa.engine.checkpoint.file_format import OpenPart
from lcpa.engine.data.spec import variable_row
from lcpa_ext.records import FEATURE, HIGH, LOW, Task


def variables_of(problem: Problem) -> list[list[int]]:
    """The features of each variable that a task can require."""
    row = variable_row(problem)
    return [] if row is None else [sorted(map(int, group)) for group in row.groups]


def part_of(problem: Problem, variables: list[list[int]], task: Task) -> OpenPart:
    features = task.ranges[1:, FEATURE].astype(np.int64)
    intercept, points = (int(task.ranges[0, LOW]), int(task.ranges[0, HIGH])), task.ranges[1:, [LOW, HIGH]]
    narrower = (points[:, 0] != problem.low[features]) | (points[:, 1] != problem.high[features])
    ends = ((int_if_whole(low), int_if_whole(high)) for low, high in points[narrower].tolist())
    return OpenPart(
        used=features[: task.chosen - 1].tolist(),
        free=features[task.chosen - 1 :].tolist(),
        ranges=dict(zip(features[narrower].tolist(), ends, strict=True)),
        intercept=None if problem.free_scale or intercept == problem.intercept_range else intercept,
        one_of_each=[variables[number] for number in sorted(task.required)] + [*map(sorted, task.choices)],
        min_size=task.min_size,
        max_size=task.max_size if task.max_size < problem.max_size else None,
        loss_bound=task.bound,
    )


def task_of(domain: Domain, variables: list[list[int]], part: OpenPart) -> Task:
    """The part's models that are in the domain, to be searched from a cold start."""
    intercept = len(domain.low) - 1
    root = domain.task()
    ranges = root.ranges[np.argsort(root.ranges[:, FEATURE])]
    for j, (low, high) in (part.ranges | ({intercept: part.intercept} if part.intercept else {})).items():
        ranges[j, LOW], ranges[j, HIGH] = max(low, ranges[j, LOW]), min(high, ranges[j, HIGH])
    groups = [*map(sorted, part.one_of_each)]
    return root._replace(
        ranges=ranges[[intercept, *part.used, *part.free]],
        chosen=1 + len(part.used),
        min_size=max(part.min_size, root.min_size),
        max_size=root.max_size if part.max_size is None else part.max_size,
        bound=max(part.loss_bound, root.bound),
        required=tuple(sorted({variables.index(group) for group in groups if group in variables})),
        choices=tuple(tuple(group) for group in groups if group not in variables),
    )


def fits(problem: Problem, part: OpenPart) -> bool:
    """Whether the part names the problem's features, each once, and all that cannot be left out; and
    gives fractions only to continuous ones."""
    listed = set(part.used + part.free)
    needed = np.flatnonzero((problem.low > 0) | (problem.high < 0)).tolist()
    return (
        len(listed) == len(part.used) + len(part.free)
        and max(listed, default=0) < problem.n_features
        and listed.issuperset([*part.ranges, *needed])
        and all(problem.continuous[j] for j, ends in part.ranges.items() if ends[0] % 1 or ends[1] % 1)
        and part.min_size <= problem.n_features + problem.min_size
    )
