"""Which action suits each box, and which boxes take it together."""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from ..rules.boxes import Boxes
from ..rules.space import Space
from .notes import (
    ASSESS,
    BUDGET,
    CHOOSE,
    CLOSE,
    COUNT,
    ESTIMATE,
    FOLLOW,
    MINORISE,
    N_ACTIONS,
    PREDICT,
    RELAX,
    SCAN,
    Notes,
    Predicted,
)

TOLERANCE = 7e-9  # a box is closed once its bound is this near to the claim
_LINES_A_FAMILY = 1.39
_MOST_SCANNED_COLUMNS = 160
_REAL_PENALTY = 1e-4  # from this on, choosing a feature raises a bound enough to be worth a split


class Undecided(NamedTuple):
    """For each box, whether to choose among its features next, and whether among its groups."""

    features: Array
    groups: Array


class Planner:
    def __init__(self, space: Space, claim: float) -> None:
        self.space = space
        self.claim = claim
        self.aim = claim * (1 - 1e-12)
        self.enough = claim * (1 - 2e-12) - TOLERANCE  # a bound on the objective that closes a box
        self.coarse = space.scale * space.magnitude > 5  # even one point is likely too much for such a column

        on_groups = space.terms[2 * space.n_columns : -1] > 0  # [group, limit]
        self.most_groups = space.limits[on_groups.any(axis=0)].min(initial=np.inf)
        # Each column's group or -1, if the groups do not overlap and one limit counts them all.
        self.variable_of = None
        if space.n_groups and on_groups.all(axis=0).any() and space.groups_are_disjoint:
            self.variable_of = np.where(space.member.any(axis=1), space.member.argmax(axis=1), -1)

    def is_closed(self, boxes: Boxes) -> Array:
        return self.space.least_objective(boxes) >= self.enough

    def goal(self, boxes: Boxes) -> Array:
        """The loss that would prove the claim for each box."""
        return self.aim - self.space.least_penalty(boxes)

    def undecided(self, boxes: Boxes) -> Undecided:
        n_used = boxes.must_use_group.sum(axis=1)
        too_many_groups = boxes.may_use_group.sum(axis=1) > np.maximum(n_used, self.most_groups)
        groups = too_many_groups & (self.most_groups - n_used < boxes.room)

        features = boxes.may_use.sum(axis=1) > boxes.most_size + 1
        features &= boxes.may_use.sum(axis=1) > boxes.must_use.sum(axis=1) + boxes.choices.sum(axis=(1, 2))
        if self.space.penalty.max() >= _REAL_PENALTY:
            penalties = self.space.penalty[boxes.columns] * (boxes.may_use - boxes.must_use)
            features |= penalties.max(axis=1) >= _REAL_PENALTY
        if self.coarse.any():
            # A coarse column that must be used is given a sign first, which usually closes the box.
            either_sign = boxes.least_points * boxes.most_points < 0
            features &= ~(self.coarse[boxes.columns] & (boxes.must_use > 0) & either_sign).any(axis=1)
        return Undecided(features & ~groups, groups)

    def labels(self, boxes: Boxes, notes: Notes) -> Array:
        """Boxes with one label get one action as a batch: the label modulo N_ACTIONS, or else CLOSE."""
        if (notes.action == CHOOSE).any():
            notes.action = np.where(notes.action == CHOOSE, self._way_to_choose(boxes, notes), notes.action)
        action = np.where(self.is_closed(boxes), CLOSE, notes.action)
        if len(boxes) < 2 or action[0] == CLOSE or (action != action[0]).any():
            return action
        return N_ACTIONS * self._batches(boxes, notes, action[0]) + action

    def _way_to_choose(self, boxes: Boxes, notes: Notes) -> Array:
        undecided = self.undecided(boxes)
        if notes.predicted is Predicted.FEATURES:
            return np.where(undecided.features, PREDICT, ESTIMATE)
        if notes.predicted is Predicted.GROUPS:
            # A set of groups that the shared model has not closed gets a model of its own.
            return np.where(undecided.groups, PREDICT, np.where(np.isnan(notes.relaxed), ESTIMATE, ASSESS))
        return np.where(undecided.features, np.where(self.countable(boxes), COUNT, CHOOSE), RELAX)

    def families(self, boxes: Boxes) -> Array:
        """[column]: a number that it shares with the other features of its variable.

        Where no limit names the variables, neighbours belong together if one implies or excludes the other.
        """
        if self.variable_of is not None and (self.variable_of[1:] >= 0).all():
            return self.variable_of[boxes.columns[0]]
        ones = boxes.cells.sum(axis=0)
        both = np.vecdot(boxes.cells[:, 1:].T, boxes.cells[:, :-1].T)
        related = (both == 0) | (both == np.minimum(ones[1:], ones[:-1]))
        related[:1] = False  # the intercept's
        return np.append(0, np.cumsum(~related))

    def scannable(self, box: Boxes) -> bool:
        """Whether a minorant applies, and nearly every block will have lines, so that a scan pays."""
        if (
            self.space.scale
            or box.choices.any()
            or self.undecided(box).groups[0]
            or not self._all_binary(box)[0]
        ):
            return False
        if box.n_columns > _MOST_SCANNED_COLUMNS:
            return False
        n_families = len(np.unique(self.families(box))) - 1
        return _LINES_A_FAMILY * n_families <= self.space.max_size

    def predictable(self, box: Boxes) -> Predicted:
        """What a quadratic model could choose among in one box, if it fits well enough."""
        if self.undecided(box).groups[0]:
            return Predicted.NOTHING if self.variable_of is None else Predicted.GROUPS
        counting_is_quicker = self.space.max_size <= 5 and len(box.cells) > 2000 and self._all_binary(box)[0]
        return (
            Predicted.NOTHING if counting_is_quicker or self.coarse[box.columns].any() else Predicted.FEATURES
        )

    def _all_binary(self, boxes: Boxes) -> Array:
        """Whether all the columns that each box may use are 0 or 1."""
        return (self.space.binary[boxes.columns] | (boxes.may_use == 0)).all(axis=1)

    def countable(self, boxes: Boxes) -> Array:
        """Whether the Count rule would fit in memory, and leave far fewer cells than there are."""
        room = boxes.room
        cells_after = 2 ** np.minimum(boxes.most_size, 30)
        n_sets = (boxes.may_use - boxes.must_use).sum(axis=1) ** room
        worthwhile = (len(boxes.cells) + 128 >= 4 * cells_after) & (n_sets > 60)
        orders = np.where(room == 3, 6, room)  # in which `n_sets` has each subset
        fits = n_sets * cells_after <= orders * 2**22
        return self._all_binary(boxes) & (room <= 3) & worthwhile & fits & (not self.space.largest_offset)

    def _batches(self, boxes: Boxes, notes: Notes, action: int) -> Array:
        """A batch for each box. Boxes with the same few columns get their own, if merging cells repays it."""
        each = np.arange(len(boxes))
        if action in (ASSESS, BUDGET) or (action == MINORISE and (notes.ranks is None or not _alike(boxes))):
            return each
        if action == SCAN:
            assert boxes.minorants is not None
            # A minorant's tables take as much time and memory as 16 boxes.
            return (each + 16 * boxes.minorants.of_box) // max(2**15 // boxes.n_columns, 1)
        if action == MINORISE:
            in_cache = 2**18 // (len(boxes.cells) * int(boxes.may_use[0].sum()))
            has_blocks = (boxes.may_use[0] > boxes.must_use[0]).any()  # and so up to 1,024 parts
            return each // max(min(in_cache, (2**12 if has_blocks else 2**14) // boxes.n_columns), 1)
        if action == PREDICT:
            return each // max(2**21 // (boxes.n_columns * boxes.low.shape[1]), 1)
        if action == ESTIMATE:
            return each // max(2**22 // boxes.n_columns**2, 1)

        n_cells = len(boxes.cells)
        n_columns = boxes.may_use.any(axis=0).sum()
        own_columns = boxes.may_use.sum(axis=1)
        own_cells = np.where(
            self._all_binary(boxes) & (not self.space.largest_offset),
            np.minimum(2**own_columns / 2, n_cells),
            n_cells,
        )
        saved = _fit_nanoseconds(n_cells, n_columns) - _fit_nanoseconds(own_cells, own_columns)
        if saved.clip(0).sum() > 4e5:
            key = boxes.may_use @ np.cos(np.arange(boxes.n_columns) ** 2)
            _, kind, n_alike = np.unique(key, return_inverse=True, return_counts=True)
            batch = np.where(n_alike[kind] * saved > 4e5, kind + 1, 0)
            if (batch != batch[0]).any():
                return batch

        if action in (FOLLOW, COUNT):
            return each
        numbers_a_box = (
            2 * boxes.low.shape[1] * (len(self.space.limits) + self.space.n_groups + 2 * n_columns)
        )
        return each // max(min(2**16 // n_cells, 2**23 // numbers_a_box), 1)


def _alike(boxes: Boxes) -> bool:
    """Whether they have decided the same columns."""
    optional = boxes.may_use > boxes.must_use
    return bool((optional == optional[0]).all())


def _fit_nanoseconds(n_cells: Any, n_columns: Any) -> Any:
    """Roughly, of one Newton step for one box."""
    return n_cells * (40 + n_columns**2 / 40)
