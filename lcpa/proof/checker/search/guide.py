"""Give each batch of boxes its next action, until every box is closed."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..readers import Entry, ProofError
from ..rules.boxes import Boxes
from ..rules.cover import Cover
from . import budget, following, predicting, relaxing, scanning
from .agenda import Agenda
from .newton import Point
from .notes import (
    ASSESS,
    BUDGET,
    CHOOSE,
    CLOSE,
    COUNT,
    DECIDE,
    ESTIMATE,
    FOLLOW,
    MINORISE,
    N_ACTIONS,
    PREDICT,
    RELAX,
    SCAN,
    Notes,
)
from .progress import Progress, Tally


class Work(NamedTuple):
    """Some open boxes, on their way from one guide to another."""

    cover: Cover
    stack: list[tuple[Boxes, Notes]]


class Guide(Agenda):
    def __init__(self, cover: Cover, claim: float, tree: list[Entry], progress: Progress) -> None:
        super().__init__(cover, claim, progress)
        self.tree = tree
        self.progress = progress
        self._actions: dict[int, Callable[[Agenda, Boxes, Notes], None]] = {
            FOLLOW: partial(following.follow, tree),
            COUNT: relaxing.count,
            CHOOSE: relaxing.choose,
            DECIDE: relaxing.decide,
            RELAX: relaxing.relax,
            ASSESS: predicting.assess,
            PREDICT: predicting.predict,
            ESTIMATE: predicting.estimate,
            MINORISE: scanning.minorise,
            SCAN: scanning.scan,
            BUDGET: budget.relax,
        }

    def search(self, seconds: float) -> Tally:
        """Work for about so long, or until no box is left."""
        end = self.progress.check_time() + seconds
        try:
            while self.stack:
                self.step(*self.stack.pop())
                if self.progress.check_time() >= end:
                    break
        except np.linalg.LinAlgError as error:
            raise ProofError(f"the proof was not verified, because a fit failed: {error}") from None
        return Tally(self.n_closed, sum(len(boxes) for boxes, _ in self.stack), len(self.stack))

    def give(self) -> Work:
        """Every other batch, which is about half of the work."""
        given = self.stack[1::2]
        self.stack = self.stack[::2]
        return Work(self.cover.divide([boxes for boxes, _ in given]), given)

    def take(self, work: Work) -> None:
        self.cover.join(work.cover)
        self.stack += work.stack

    def finish(self) -> Work:
        return Work(self.cover, self.stack)

    def step(self, boxes: Boxes, notes: Notes) -> None:
        labels = self.planner.labels(boxes, notes)
        if not len(boxes) or labels[0] == CLOSE or (labels != labels[0]).any():
            self.stack += [(batch, notes.take(own)) for batch, own in self.sort(boxes, labels)]
            return

        # Merging must repay a pass over the cells, and any new quadratic model. Count merges for itself, and
        # a scan would lose its minorant.
        action = labels[0] % N_ACTIONS
        usable = boxes.may_use.any(axis=0)
        has_model = action in (PREDICT, ESTIMATE) and notes.model is not None
        most_usable = 0.8 if has_model else 1 if action == ASSESS else 0.93
        if action not in (COUNT, SCAN) and usable.mean() < most_usable:
            boxes = self.cover.merge(boxes)
            notes.point = Point(notes.point.coef[:, usable], notes.point.scale)
            notes.model = None
        self._actions[action](self, boxes, notes)
