"""The open boxes of one process, and the steps that every part of the search takes with them."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from ..rules.cover import Cover
from .branching import Cuts
from .fitting import Fitter
from .notes import CHOOSE, CLOSE, Notes
from .planning import Planner
from .progress import Progress


class Agenda:
    def __init__(self, cover: Cover, claim: float, progress: Progress) -> None:
        self.cover = cover
        self.space = cover.space
        self.planner = Planner(cover.space, claim)
        self.fitter = Fitter(cover, self.planner, progress)
        self.stack: list[tuple[Boxes, Notes]] = []
        self.n_closed = 0

    def push(self, boxes: Boxes, notes: Notes) -> None:
        self.stack.append((boxes, notes))

    def sort(self, boxes: Boxes, labels: Array) -> list[tuple[Boxes, Array]]:
        self.n_closed += int(np.count_nonzero(labels == CLOSE))
        return self.cover.sort(boxes, labels)

    def plane(self, boxes: Boxes, which: Array, risks: Array) -> None:
        """With no price on a risk range."""
        self.cover.plane(boxes, which, risks, np.zeros((len(which), len(self.space.examples))))

    def split(self, boxes: Boxes, notes: Notes, cuts: Cuts, actions: Any, entries: Any = -1) -> Notes:
        """Make the cuts that fit in memory. `actions` and `entries` are by part, or by box and part."""
        n_cuts = cuts.places.shape[1]
        n_made = 3 + 2**23 // (boxes.low.size * self._copies(boxes))
        parts, parent, number = self.cover.split(boxes, cuts.places[:, :n_made], cuts.values[:, :n_made])

        new = notes.take(parent)
        new.action = np.broadcast_to(actions, (len(boxes), n_cuts + 1))[parent, number]
        new.entry = np.broadcast_to(entries, (len(boxes), n_cuts + 1))[parent, number]
        if n_made < n_cuts:
            new.action[number == n_made] = CHOOSE
            new.entry[number == n_made] = -1
        uncut = (number == n_cuts) & (new.action == CHOOSE)
        new.relaxed[~uncut] = np.nan
        self.push(parts, new)
        return new

    def _copies(self, boxes: Boxes) -> int:
        """How many times over a split holds each coordinate: boxes with other columns have other terms."""
        same_columns = (boxes.columns == boxes.columns[0]).all()
        return 8 if same_columns else 8 + len(self.space.limits) + self.space.n_groups
