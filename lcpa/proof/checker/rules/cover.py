"""The account of every model. The search can change it only through the methods here."""

import copy
import math
from dataclasses import replace
from typing import Any, TypeVar
from uuid import UUID, uuid4

import numpy as np
from numpy import ndarray as Array

from ..readers import require
from . import blocks, bounds, counting, dividing, listing, minorant
from .boxes import Boxes, Minorants, Replaced
from .costs import Costs
from .space import SHORTFALL, Space

Holder = TypeVar("Holder")


class Cover:
    """Every feasible model is in one of the `open` boxes, or has an objective of at least `closed`.

    Each method keeps that true, whatever its arguments. Its arrays, and its boxes', are read-only.

    To work in several processes, a cover is divided into parts. That is then true of all of them together.
    """

    def __init__(self, space: Space) -> None:
        self.space = _read_only(space)
        self.open = {_read_only(space.root)}
        self.closed = math.inf
        self._divided: set[UUID] = set()  # the names of the parts that were divided off
        self._held: set[UUID] = set()  # and of those whose boxes and bounds are here

    @property
    def is_complete(self) -> bool:
        """Of the first cover: whether `closed` bounds every feasible model."""
        return not self.open and self._divided <= self._held

    def divide(self, batches: list[Boxes]) -> "Cover":
        """Move open batches to a new part. The first cover is not complete until it holds that part."""
        part = copy.copy(self)
        part.space = self.space.without_root()
        part.open = set(batches)
        part._divided = set()
        part._held = {uuid4()}
        for boxes in batches:
            self._exchange(boxes, [])
        self._divided |= part._held
        return part

    def join(self, part: "Cover") -> None:
        """Take on all that a part holds, and all that it still waits for."""
        self.open |= part.open
        self.closed = min(self.closed, part.closed)
        self._divided |= part._divided
        self._held |= part._held

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Arrays that come from another process are writable again."""
        vars(self).update(state)
        _read_only(self.space)
        for boxes in self.open:
            _read_only(boxes)

    def _exchange(self, old: Boxes, new: list[Boxes]) -> None:
        self.open.remove(old)  # which fails unless it is open
        self.open.update(map(_read_only, new))

    def sort(self, boxes: Boxes, labels: Array) -> list[tuple[Boxes, Array]]:
        """Make a batch for each label, and return each with its boxes' old positions.

        Boxes with a negative label are closed, at whatever bound they have.
        """
        stays = labels >= 0
        least = self.space.least_objective(boxes)[~stays]
        positions = [np.flatnonzero(labels == label) for label in np.unique(labels[stays])]
        batches = [boxes.take(each) for each in positions]
        self._exchange(boxes, batches)
        self.closed = float(least.min(initial=self.closed))
        return list(zip(batches, positions, strict=True))

    def split(self, boxes: Boxes, places: Array, cuts: Array) -> dividing.Parts:
        parts = dividing.split(self.space, boxes, places, cuts)
        self._exchange(boxes, [parts.boxes])
        return parts

    def choose(self, box: Boxes, sets: Array) -> dividing.Parts:
        parts = dividing.choose(self.space, box, sets)
        self._exchange(box, [parts.boxes])
        return parts

    def merge(self, boxes: Boxes) -> Boxes:
        merged = dividing.merge(self.space, boxes)
        self._exchange(boxes, [merged])
        return merged

    def count(self, box: Boxes, enough: float) -> Boxes:
        """The new boxes that are left out are closed. Their models pay at least the old box's penalties."""
        counted, rest = counting.count(self.space, box, enough)
        (least,) = self.space.least_objective(replace(box, bound=np.array([rest])))
        self._exchange(box, [counted])
        self.closed = min(self.closed, float(least))
        return counted

    def minorise(
        self, boxes: Boxes, centres: Array, reaches: Array, limits: Array
    ) -> tuple[Boxes, minorant.Made]:
        made = minorant.make(self.space, boxes, centres, reaches, limits)
        new = replace(boxes, minorants=made.minorants)
        self._exchange(boxes, [new])
        return new, made

    def split_by_block(self, boxes: Boxes, chosen: blocks.Blocks, enough: float, most: Array) -> Replaced:
        return self._replace(boxes, blocks.split(self.space, boxes, chosen, enough, most), enough)

    def list_points(self, boxes: Boxes, order: Array, enough: float, most: listing.Most) -> Replaced:
        return self._replace(boxes, listing.list_points(self.space, boxes, order, enough, most), enough)

    def _replace(self, old: Boxes, new: Replaced, enough: float) -> Replaced:
        """The models that are in none of the new boxes have an objective of at least `enough`."""
        require(enough >= 0, "the search asked for a bound that is not a number")
        self._exchange(old, [new.boxes])
        self.closed = min(self.closed, enough * SHORTFALL)
        return new

    def plane(
        self, boxes: Boxes, which: Array, risks: Array, prices: Array, point_price: float = 0.0
    ) -> None:
        """Raise the bounds of some of the boxes, where the plane gives a higher one."""
        found = bounds.plane(self.space, boxes.take(which), risks, prices, point_price)
        for name, bound in (("bound", found.loss), ("floor", found.objective)):
            raised = getattr(boxes, name).copy()
            raised[which] = np.fmax(raised[which], bound)
            raised.flags.writeable = False
            object.__setattr__(boxes, name, raised)  # the only change that a batch ever has


def _read_only(holder: Holder) -> Holder:
    for value in holder if isinstance(holder, list | tuple) else vars(holder).values():
        if isinstance(value, np.ndarray):
            value.flags.writeable = False
        elif isinstance(value, Minorants | Costs | list | tuple):
            _read_only(value)
    return holder
