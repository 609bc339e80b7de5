"""What the search remembers of a batch of boxes."""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from .newton import Point
from .quadratic import Quadratic

# What to do next with a box. The guide has a function for each but CLOSE.
CLOSE, FOLLOW, COUNT, CHOOSE, RELAX, ASSESS, PREDICT, ESTIMATE, MINORISE, SCAN, DECIDE, BUDGET = range(-1, 11)
N_ACTIONS = 11


class Predicted(Enum):
    """What a quadratic model chooses among, in place of the file's tree and of a fit for each box."""

    NOTHING = 0
    GROUPS = 1
    FEATURES = 2


@dataclass
class Notes:
    # For each box:
    point: Point  # its last fit
    action: Array
    entry: Array  # its place in the file's tree, or -1
    relaxed: Array  # the loss of its relaxation, or NaN if that has not been tried
    tightness: Array  # the share of the loss's curvature that its minorant keeps

    # For the whole batch:
    predicted: Predicted = Predicted.NOTHING
    model: Quadratic | None = None  # on the batch's present cells and columns
    ranks: Array | None = None  # [column of the table]: its block, in the order in which they are decided

    @classmethod
    def blank(cls, boxes: Boxes, action: int, entry: int = -1) -> "Notes":
        n = len(boxes)
        point = Point(np.zeros((n, boxes.n_columns)), np.zeros(n))
        return cls(point, np.full(n, action), np.full(n, entry), np.full(n, np.nan), np.zeros(n))

    def take(self, which: Array) -> "Notes":
        return replace(
            self,
            point=self.point.take(which),
            action=self.action[which],
            entry=self.entry[which],
            relaxed=self.relaxed[which],
            tightness=self.tightness[which],
        )
