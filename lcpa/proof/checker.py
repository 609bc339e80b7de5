"""Check a proof that no risk score has an objective below some bound. This file needs only NumPy.

Part 1 keeps all models in boxes, and has the only rules that divide a box or raise its bound. Part 2 chooses
which rule to apply, so a mistake there can only lower the result. Part 3 reads the files and reports.
docs/proofs.md in lcpa specifies the files, and derives the margins for rounding.
"""

import argparse
import gzip
import json
import math
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from hashlib import sha256
from itertools import combinations, product
from operator import mul
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

# ---- Part 1: trusted ----
LARGEST_TERM = 1000.0  # a free scale is covered until a term's mean magnitude reaches this, in log-odds


@dataclass(eq=False)
class Boxes:
    """Sets of models, given by ranges of whole coordinates: the points of `columns`, whether each is used,
    and whether each group is used. Column 0 is the intercept. Features that are not listed have no points."""

    columns: Array  # [box, column]
    ends: Array  # [box, low or high, coordinate]
    bound: Array  # [box]: on the loss
    weights: Array  # [box or one for all, label, cell]; a cell holds rows that are equal on the columns
    cells: Array  # [cell, column]

    def take(self, rows: Any) -> "Boxes":
        weights = self.weights if len(self.weights) == 1 else self.weights[rows]
        return Boxes(self.columns[rows], self.ends[rows], self.bound[rows], weights, self.cells)

    def parts(self) -> list[Array]:
        """Views: the least and most points, the columns that must and may be used, and such groups."""
        k = self.columns.shape[1]
        return [self.ends[:, end, at] for at in np.s_[:k, k : 2 * k, 2 * k :] for end in (0, 1)]


class Cover:
    """Every feasible model is in one of the `open` boxes, or has an objective of at least `closed`."""

    def __init__(self, X: Array, y: Array, weights: Array, p: SimpleNamespace) -> None:
        self.scale, self.max_size, m = float(p.scale), int(p.size[1]), X.shape[1] + 1  # scale 0 means free
        # An unlimited intercept absorbs a shift of a column. Subtracting a number this near is exact.
        shift = (np.rint(X[0]) if self.scale else X[0]) * (unlimited := np.isinf(p.intercept).all())
        self.shift = shift * (abs(X - shift) < abs(shift) / 2).all(axis=0)
        X, self.examples = (np.insert(rows - self.shift, 0, 1, axis=1) for rows in (X, p.examples))
        # Weights are rounded down, which only lowers a loss, to multiples of 2**-53: their sums are exact.
        self.total, exponent = math.frexp(math.fsum(weights))
        weights = np.floor(np.ldexp(weights, 53 - exponent)) * 2.0**-53
        self.spread = weights @ abs(X) / self.total + abs(self.examples).max(axis=0, initial=0)
        self.whole, self.example_limits = (np.rint(X) == X).all(axis=0), p.example_limits.T
        self.penalty, self.member = np.append(0, p.penalty), np.insert(p.groups.T != 0, 0, False, axis=0)
        uses = np.repeat([1, 0], [m - 1, len(p.groups)])
        rows = [*np.insert(p.rows, [0, m - 1], 0, axis=1), np.r_[np.zeros(m + 1), uses]]
        rows += [np.r_[self.scale * example, 0, 0 * uses] for example in self.examples if self.scale]
        limits = np.r_[p.row_limits, [p.size], p.example_limits][: len(rows)]
        finite = np.isfinite(limits := np.append(-limits[:, 0], limits[:, 1]))
        self.terms, self.limits = np.r_[-np.array(rows), rows][finite].T, limits[finite]  # terms . z <= limit
        # Past this intercept all log-odds have one sign and exceed 800, so nothing more can be gained.
        reach = 2 * abs(p.points).max(axis=1) @ abs(np.r_[X, self.examples]).max(axis=0)[1:]
        most = 0 if not self.scale else min(np.ceil(reach + 800 / self.scale) if unlimited else 1e6, 2.0**53)
        ends = np.r_[[p.intercept.clip(-most, most)], p.points, [(1, 1)], [(0, 1)] * len(uses)]
        self.root = Boxes(np.arange(m)[None], ends.T[None], np.zeros(1), weights * np.array([[~y, y]]), X)
        self.open, self.closed = {self.root}, math.inf

    def objective(self, points: Array, intercept: float, scale: float) -> float:
        """Of one model; infinite if it is not feasible."""
        intercept = float(sum(map(mul, map(Fraction, [1, *self.shift]), map(Fraction, [intercept, *points]))))
        b, z = self.root.take([0]), np.r_[intercept, points]
        (low, high), whole = b.parts()[:2], np.r_[z[0] if self.scale else 0, points]
        low[:], high[:] = np.maximum(low, np.ceil(whole)), np.minimum(high, np.floor(whole))
        logits, error = scale * self.examples @ z, 1e-15 * scale * abs(self.examples) @ abs(z)
        met = (abs(logits - logits.clip(*self.example_limits)) <= error).all() and self.propagate(b)[0]
        loss = (b.weights * np.logaddexp(0, np.outer([scale, -scale], b.cells @ z))).sum() / self.total
        return loss + self.penalty @ (z != 0) if met and 0 < scale == (self.scale or scale) else math.inf

    def least(self, b: Boxes) -> Array:
        """Each box's bound on the objective: a feature that must be used pays its penalty."""
        return (b.bound + (self.penalty[b.columns] * b.parts()[2]).sum(axis=1)) * (1 - 1e-12)

    def coordinates(self, columns: Array, m: int) -> Array:
        """The places of some columns' coordinates, among those of m columns."""
        return np.c_[columns, m + columns, 2 * m + np.arange(self.member.shape[1]) + 0 * columns[:, :1]]

    def exchange(self, old: Boxes, *new: Boxes, closed: Any = math.inf) -> tuple[Boxes, ...]:
        self.open.remove(old)
        self.open.update(new)
        self.closed = float(np.min(closed, initial=self.closed))
        return new

    def sort(self, b: Boxes, labels: Array) -> list[tuple[Boxes, Array]]:
        """Make a batch for each label. Boxes with a negative one are closed, at the bound that they have."""
        rows = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
        new = self.exchange(b, *map(b.take, rows), closed=self.least(b)[~(labels >= 0)])
        return list(zip(new, rows, strict=True))

    def split(self, b: Boxes, at: Array, cuts: Array) -> tuple[Boxes, Array, Array]:
        """Part i has coordinate at[:, i] >= cuts[:, i], and is in no earlier part. The last is the rest."""
        rows, ends = np.arange(len(b.ends)), np.array([b.ends] * (at.shape[1] + 1))
        for i, (j, cut) in enumerate(zip(at.T, cuts.astype(int).clip(-(2**52), 2**52).T, strict=True)):
            ends[i, rows, 0, j] = np.maximum(ends[i, rows, 0, j], cut)
            ends[i + 1 :, rows, 1, j] = np.minimum(ends[i, rows, 1, j], cut - 1)
        part, parent = np.nonzero((ends[:, :, 0] <= ends[:, :, 1]).all(axis=2))
        (new := b.take(parent)).ends = ends[part, parent]
        kept = self.propagate(new)
        return self.exchange(b, new.take(kept))[0], parent[kept], part[kept]

    def propagate(self, b: Boxes) -> Array:
        """Remove values that break a row even if all else helps most. Return which boxes are not empty."""
        self.link(b)
        terms, (low, high) = self.terms[self.coordinates(b.columns, len(self.member))], b.ends.swapaxes(0, 1)
        least, rounding = np.minimum(terms * low[..., None], terms * high[..., None]), (terms != 0).sum(1) + 5
        slack = self.limits - least.sum(1) + rounding * 2.0**-53 * (abs(least).sum(1) + abs(self.limits))
        steps = np.floor(slack[:, None] / abs(terms))
        up, down = (np.where(side, steps, np.inf).min(axis=2) for side in (terms > 0, terms < 0))
        low[:], high[:] = np.maximum(low, high - down), np.minimum(high, low + up)
        self.link(b)
        return (slack >= 0).all(axis=1) & (low <= high).all(axis=1)

    def link(self, b: Boxes) -> None:
        """A feature is used if its points are not 0, and a group if one of its features is."""
        low, high, must, may = (part[:, 1:] for part in b.parts()[:4])
        (group_must, group_may), member = b.parts()[4:], self.member[b.columns[:, 1:]]
        must[(low > 0) | (high < 0)] = 1
        may[((low == 0) & (high == 0)) | (member & (group_may[:, None] < 1)).any(axis=2)] = 0
        group_must[(member & (must[..., None] > 0)).any(axis=1)] = 1
        group_may[~(member & (may[..., None] > 0)).any(axis=1)] = 0
        low[:] = np.where(may > 0, low + must * (low == 0), np.maximum(low, 0))
        high[:] = np.where(may > 0, high - must * (high == 0), np.minimum(high, 0))

    def merge(self, b: Boxes) -> Boxes:
        """Leave out the columns that no box may use, and merge the cells that are then equal."""
        live = np.flatnonzero(b.parts()[3].any(axis=0))
        (order, starts), at = equal_rows(b.cells[:, live]), self.coordinates(live[None], b.cells.shape[1])[0]
        weights, cells = np.add.reduceat(b.weights[..., order], starts, 2), b.cells[order[starts]][:, live]
        return self.exchange(b, Boxes(b.columns[:, live], b.ends[..., at], b.bound, weights, cells))[0]

    def height(self, b: Boxes, rare: Array) -> Array:
        """The least of log(1 + exp(-t)) + rare * t over all log-odds t, or over those of whole scores."""
        t = np.log(1 / np.maximum(rare, 1e-300) - 1)
        if not (self.scale and self.whole[b.columns].all()):
            return rare * t - np.log(1 - rare)
        odds = np.exp(-(t := np.floor(t / self.scale) * self.scale))
        above = np.log(1 + odds * math.exp(-self.scale)) + rare * self.scale
        return np.minimum(np.log(1 + odds), above) + rare * t

    def plane(self, boxes: Boxes, rows: Array, risks: Array, prices: Array) -> None:
        """Weak duality: for any risk q, a row's loss is at least height(q) + (q - label) * its log-odds.
        A price times an example's excess over its limit is never positive, so it may be added."""
        (low, high, must, may, _, _), risks = (b := boxes.take(rows)).parts(), risks.clip(0, 1)
        weight, priced = b.weights.sum(axis=1), self.examples.T[b.columns] * prices[:, None]
        paid = np.where(prices == 0, 0, prices * np.where(prices < 0, *self.example_limits))
        height, rounding = self.mean(weight * self.height(b, np.minimum(risks, 1 - risks)), b.cells[:, 0])
        height -= paid.sum(axis=1) + rounding * (1 + abs(paid).sum(axis=1))
        slope = self.mean(weight * risks - b.weights[:, 1], b.cells)[0] + priced.sum(axis=2)
        error = rounding * ((spread := self.spread[b.columns]) + abs(priced).sum(axis=2))
        terms = np.minimum(slope * low - error * abs(low), slope * high - error * abs(high))
        room = np.arange(must.shape[1]) + must.sum(axis=1)[:, None] <= self.max_size  # for optional terms
        least = (terms * must + np.sort(np.minimum(terms, 0) * (1 - must), axis=1) * room).sum(axis=1)
        if not self.scale:  # the worst scale is 0, or the largest that is covered
            caps = LARGEST_TERM / (spread * np.maximum(np.maximum(low, -high), 1))[:, 1:]
            scale = caps.max(axis=1, where=(may * spread)[:, 1:] > 0, initial=0)
            least = least.clip(max=0) * np.c_[scale, np.where(must[:, 1:], caps, np.inf)].min(axis=1)
            height -= LARGEST_TERM * (abs(slope[:, 0]) + error[:, 0])
        boxes.bound[rows] = np.fmax(b.bound, height + (self.scale or 1) * least)

    def mean(self, weighted: Array, cells: Array) -> tuple[Array, float]:
        """Also a share of the terms' magnitudes that covers the rounding of this sum and of a plane."""
        total = sum(weighted[:, i : i + 512] @ cells[i : i + 512] for i in range(0, len(cells), 512))
        steps = min(len(cells), 512) + len(cells) / 512 + len(self.member) + len(self.examples) + 64
        return total / self.total, steps * 2.0**-53

    def count(self, b: Boxes, enough: float) -> Boxes:
        """Cover one box by every way to keep as many of its optional 0/1 features as there is room for. No
        model beats the best score for each cell on its own: the parts where that is `enough` are closed."""
        (must,), (may,) = b.parts()[2:4]
        chosen, free = np.flatnonzero(must), np.flatnonzero(may > must)
        x, room = np.c_[b.cells[:, free], b.cells[:, 0]], self.max_size + 1 - len(chosen)
        if not 0 < room <= len(free) or ((x != 0) & (x != 1)).any():
            return b
        order, starts = equal_rows(patterns := b.cells[:, chosen])
        blocks = [(rows[w[rows] > 0], w) for w in b.weights[0] for rows in np.split(order, starts[1:])]
        sums = np.stack([moments(x[rows], w[rows], room) for rows, w in blocks], axis=-1)
        bits, sets = map(np.array, ([*product((0, 1), repeat=room)], [*combinations(range(len(free)), room)]))
        weights = sums[*np.sort(np.where(bits, sets[:, None], len(free))).transpose(2, 0, 1)]
        for bit in bits.T:  # from the weight with these features at 1, to that with the others at 0 too
            weights[:, bit == 0] -= weights[:, bit == 1]
        weights = weights.reshape(len(sets), len(bits), 2, -1).swapaxes(1, 2).reshape(len(sets), 2, -1)
        cells = np.c_[np.tile(patterns[order[starts]], (len(bits), 1)), bits.repeat(len(starts), axis=0)]
        weight, rare = weights[:, 0] + weights[:, 1], np.minimum(weights[:, 0], weights[:, 1])
        mixed = np.nonzero(rare)
        rare[mixed] = weight[mixed] * self.height(b, rare[mixed] / weight[mixed])
        left = (bound := np.fmax(b.bound, np.subtract(*self.mean(rare, cells[:, 0])))) < enough
        local = np.c_[np.tile(chosen, (left.sum(), 1)), free[sets[left]]]
        ends = b.ends[0][:, self.coordinates(local, len(must))].swapaxes(0, 1)
        new = Boxes(b.columns[0, local], ends, bound[left], weights[left], cells)
        return self.exchange(b, new, closed=self.least(replace(b, bound=bound[~left])))[0]


def equal_rows(cells: Array) -> tuple[Array, Array]:
    """An order of the rows, and where each run of equal ones starts in it."""
    order = np.argsort(cells @ np.cos(np.arange(cells.shape[1]) ** 2))
    return order, np.flatnonzero(np.r_[True, np.diff(cells[order], axis=0).any(axis=1)])


def moments(x: Array, weights: Array, size: int) -> Array:
    """At each `size` columns in rising order, the weight of the rows that have a 1 in all of them."""
    if size <= 2:
        return (x.T * weights) @ x if size == 2 else weights @ x if size else weights.sum()
    sums = np.zeros((x.shape[1],) * size)
    for j, rows in enumerate(x.T > 0):
        sums[j][(np.s_[j:],) * (size - 1)] = moments(x[rows, j:], weights[rows], size - 1)
    return sums


# ---- Part 2: not trusted ----
TOLERANCE = 7e-9  # a box is closed once its bound is this near to the claim
STIFFNESS = 1e6  # of the penalty that holds an example within its limits during a fit
FOLLOW, COUNT, PLAN, RELAX = range(4)  # what to do next with a box


class ProofError(ValueError):
    """The proof is damaged, is for another problem, or does not prove its claim."""


@dataclass
class Notes:
    """What the guide remembers of each box."""

    point: Array  # the coefficients in log-odds, then the scale
    step: Array  # its place in the file's tree, if the action is FOLLOW
    action: Array
    relaxed: Array  # the loss of its relaxation, or NaN if that has not been tried
    caution: Array  # how far gains have lately exceeded their estimates

    def take(self, rows: Any) -> "Notes":
        return Notes(*(values[rows] for values in vars(self).values()))


def evaluate(x: Array, weights: Array, coef: Array) -> tuple[Array, ...]:
    """For each box: the loss, its gradient and Hessian, and each cell's risk and that risk's derivative."""
    scores, weight, k = coef @ x.T, weights[:, 0] + weights[:, 1], x.shape[1]
    sure = 1 / (1 + (odds := np.exp(-np.minimum(abs(scores), 200))))
    loss = np.vecdot(weight, np.maximum(scores, 0) - np.log(sure)) - np.vecdot(weights[:, 1], scores)
    risk, rise = np.where(scores > 0, sure, odds * sure), odds * sure * sure
    if len(coef) > k and x.size * k < 2**22:
        hessian = ((weight * rise) @ (x[:, None] * x[..., None]).reshape(len(x), -1)).reshape(-1, k, k)
    else:
        hessian = np.array([(scaled := x.T * root) @ scaled.T for root in np.sqrt(weight * rise)])
    return loss, (weight * risk - weights[:, 1]) @ x, hessian, risk, rise


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def diagonal(matrices: Array) -> Array:
    return np.einsum("bii->bi", matrices)


def newton_step(point: Array, *model: Array) -> Array:
    """Minimise a quadratic with each coefficient from scale * low to scale * high, by guessing the ends that
    bind. The scale moves where `scaled`, and takes those coefficients along; it may stop at 0, the apex."""
    (low, high, _, slope, _), coef, scale, k = model, point[:, :-1], point[:, -1:], point.shape[1] - 1
    side = 1.0 * ((coef >= scale * high) & (slope <= 0)) - ((coef <= scale * low) & (slope > 0))
    steps, apex, rows = np.zeros_like(point), np.zeros(len(point), bool), np.arange(len(point))
    for _ in range(8):
        low, high, scaled, slope, hessian, held, stopped, at = (a[rows] for a in (*model, side, apex, point))
        tied = np.where(held > 0, high, np.where(held < 0, low, 0))
        step = np.c_[(at[:, k:] * ~stopped[:, None] * tied - at[:, :k]) * (held != 0), -at[:, k] * stopped]
        moves, along = np.c_[held == 0, scaled & ~stopped], times(hessian, tied)
        matrix = np.block([[hessian, along[..., None]], [np.c_[along, np.vecdot(along, tied)][:, None]]])
        matrix *= moves[:, None] & moves[..., None]
        diagonal(matrix)[:] += 1e-12 * abs(diagonal(matrix)) + 1e-100
        left = slope + times(hessian, step[:, :k])
        move = np.linalg.solve(matrix, (np.c_[left, np.vecdot(left, tied)] * moves)[..., None])[..., 0]
        steps[rows] = step = step - move - np.c_[tied * move[:, k:], np.zeros(len(rows))]
        left, coef, scale = slope + times(hessian, step[:, :k]), (at + step)[:, :k], (at + step)[:, k:]
        outside = 1.0 * (coef > scale.clip(1e-300) * high) - (coef < scale.clip(1e-300) * low)
        side[rows] = np.where(held == 0, outside, held * ((held * left <= 0) | (low == high)))
        apex[rows] = scaled & np.where(stopped, np.vecdot(left, tied) >= 0, scale[:, 0] < 0)
        if not len(rows := rows[(held != side[rows]).any(axis=1) | (stopped != apex[rows])]):
            break
    return steps


class Guide:
    """Follows the file's tree, and searches below its leaves, until every box is closed."""

    def __init__(self, cover: Cover, claim: float, tree: list[Any], time_limit: float) -> None:
        self.cover, self.claim, self.tree, self.deadline = cover, claim, tree, time.monotonic() + time_limit
        self.enough, m = claim - TOLERANCE - 2e-12 * claim, len(cover.member)
        self.binary = ((cover.root.cells == 0) | (cover.root.cells == 1)).all(axis=0)
        self.most_groups = cover.limits[(cover.terms[2 * m :] > 0).any(axis=0)].min(initial=np.inf)
        notes = Notes(*(np.array([value]) for value in ([0.0] * m + [1.0], 0, FOLLOW, np.nan, 1.1)))
        self.stack = [(cover.merge(cover.root), notes)]

    def run(self) -> None:
        while self.stack:
            b, notes = self.stack.pop()
            if len(kinds := np.unique(labels := self.labels(b, notes))) != 1 or kinds[0] < 0:
                self.stack += [(part, notes.take(rows)) for part, rows in self.cover.sort(b, labels)]
                continue
            if not (live := b.parts()[3].any(axis=0)).all():
                b, notes.point = self.cover.merge(b), notes.point[:, np.append(live, True)]
            (self.follow, self.count, self.plan, self.relax)[kinds[0] % 4](b, notes)

    def check_clock(self) -> None:
        if time.monotonic() > self.deadline:
            raise ProofError("the proof was not verified within the time limit: give a longer one")

    def shape(self, b: Boxes) -> tuple[Array, ...]:
        """The numbers of chosen and of optional features, the room left, and whether groups limit more."""
        _, _, must, may, group_must, group_may = (part.sum(axis=1) for part in b.parts())
        room, spare = self.cover.max_size + 1 - must, self.most_groups - group_must
        by_group = (group_may > np.maximum(self.most_groups, group_must)) & (spare < room)
        return must - 1, may - must, room, by_group

    def labels(self, b: Boxes, notes: Notes) -> Array:
        """Boxes with one label get one action, label % 4, as a batch. Those that can be closed get -1."""
        self.check_clock()
        (chosen, free, room, by_group), may, n = self.shape(b), b.parts()[3], len(b.cells)
        action = np.where(((free <= room) | by_group) & (notes.action != FOLLOW), RELAX, notes.action)
        binary, k = (self.binary[b.columns] | (may == 0)).all(axis=1), may.any(axis=0).sum()
        cells, sets = 2 ** (chosen + room), free**room / np.maximum(room * (room - 1), 1)
        countable = binary & (room <= 3) & (cells <= max(n / 4, 32)) & (sets > 30) & (sets * cells < 2**23)
        action[(action == PLAN) & countable] = COUNT
        action[self.cover.least(b) >= self.enough] = -1
        if len(action) < 2 or action.min() < action.max() or action[0] < 0:
            return action
        if len(b.weights) == 1:  # boxes get a table of their own if that saves more nanoseconds than a batch
            _, kind, count = np.unique(may @ np.cos(np.arange(may.shape[1]) ** 2), False, True, True)
            own = np.where(binary, np.minimum(2 ** (chosen + free), n), n) * (40 + (chosen + free) ** 2 / 40)
            if np.ptp(kind := (kind + 1) * (count[kind] * (n * (40 + k * k / 40) - own) > 4e5)):
                return 4 * kind + action
        width = b.ends[0].size * (len(self.cover.terms.T) + self.cover.member.shape[1] + 2 * k)
        most = 1 if action[0] <= COUNT else max(min(2**17 // n, 2**23 // width), 1)
        return 4 * (np.arange(len(action)) // most) + action

    def split(self, b: Boxes, notes: Notes, at: Array, cuts: Array, action: Any, step: Any = 0) -> Notes:
        new, parent, part = self.cover.split(b, at, cuts)
        notes, shape = notes.take(parent), (len(at), at.shape[1] + 1)
        notes.action, notes.step = (np.broadcast_to(values, shape)[parent, part] for values in (action, step))
        notes.relaxed[(part < at.shape[1]) | (notes.action == RELAX)] = np.nan
        self.stack.append((new, notes))
        return notes

    def follow(self, b: Boxes, notes: Notes) -> None:
        """Make one box's split as the file has it. Coordinate k is always 1, so a cut at 2 there is idle."""
        (pairs, parts), k, m = self.tree[notes.step[0]][1:], b.columns.shape[1], len(self.binary)
        place = {j: local for local, j in enumerate(self.cover.coordinates(b.columns, m)[0].tolist())}
        at, cuts = np.array([(place[j], cut) if j in place else (k, 2) for j, cut in pairs] + [(k, 2)]).T
        action = [PLAN if k < j < 2 * k else RELAX for j in at]
        notes = self.split(b, notes, at[None, :-1].astype(int), cuts[None, :-1], action, parts)
        for i, (kind, pairs, _) in enumerate(self.tree[step] for step in notes.step):
            notes.action[i] = {"split": FOLLOW, "plane": RELAX, "leaf": notes.action[i]}[kind]
            if kind == "plane":
                notes.point[i, :-1] = list(map(defaultdict(float, pairs).__getitem__, b.columns[0]))

    def count(self, b: Boxes, notes: Notes) -> None:
        point = np.zeros(len(self.binary))
        point[b.columns[0]] = notes.point[0, :-1] * b.parts()[2][0]
        new = self.cover.count(b, self.enough + 1e-11 - (self.cover.least(b) - b.bound)[0])
        notes = notes.take(np.zeros(len(new.ends), int))
        notes.point, notes.action[:] = np.c_[point[new.columns], notes.point[:, -1]], RELAX
        self.stack.append((new, notes))

    def plan(self, b: Boxes, notes: Notes) -> None:
        """Split on the use of the strongest features, until a plane can be expected to close the rest."""
        (_, _, must, may, _, _), rows, k = b.parts(), np.arange(len(b.ends)), b.columns.shape[1]
        loss = self.fit(b, notes, must)[0]
        _, slope, hessian, _, _ = evaluate(b.cells, b.weights / self.cover.total, notes.point[:, :-1])
        slack = loss + self.lift(b) * hessian[:, 0, 0] / 2 - self.claim + self.cover.least(b) - b.bound
        floor, left, (order, gains) = 1e-9 * diagonal(hessian) + 1e-300, may > 0, np.zeros((2, len(rows), k))
        for i in range(k):  # eliminate the chosen features, then always the one that adds least
            self.check_clock()
            pivot = diagonal(hessian).clip(0) + floor
            gain = np.where(left, np.where(must > 0, -1, slope * slope / (2 * pivot)), np.inf)
            order[:, i] = j = np.argmin(gain, axis=1)
            gains[:, i], row, left[rows, j] = gain[rows, j], hessian[rows, j], False
            slope -= (factor := row / pivot[rows, j, None]) * slope[rows, j, None]
            hessian -= factor[..., None] * row[:, None]
        free, failed = (gains >= 0) & (gains < np.inf), ~np.isnan(notes.relaxed)
        gains = np.cumsum(np.where(free, gains, 0), axis=1) + 1e-300
        notes.caution[failed] = np.clip(1.1 * (loss - notes.relaxed) / gains[:, -1], 0.3, 10)[failed]
        head = free & ~(gains * notes.caution[:, None] <= slack[:, None])
        head[rows, may.sum(axis=1).astype(int) - 1] |= failed
        at, cuts = (values[:, head.any(axis=0)][:, ::-1] for values in (k + order.astype(int), 2 - head))
        self.split(b, notes, at, cuts, [PLAN] * at.shape[1] + [RELAX])

    def relax(self, b: Boxes, notes: Notes) -> None:
        """Try a plane. If that fails, split on a group or on points, or leave the box to be planned."""
        notes.relaxed, hessian = self.fit(b, notes, b.parts()[3])
        single, least = np.equal(*b.parts()[:2]).all(axis=1), self.cover.least(b)
        if (false := single & (notes.relaxed + least - b.bound < self.enough - TOLERANCE)).any():
            if (false & self.cover.propagate(b)).any():
                raise ProofError("the proof's claim is false: a feasible model is better than its bound")
            single &= ~false
        for part, rows in self.cover.sort(b, -1 * (single | (least >= self.enough))):
            self.branch(part, notes.take(rows), hessian[rows])

    def branch(self, b: Boxes, notes: Notes, hessian: Array) -> None:
        (low, high, must, _, group_must, group_may), (_, free, room, by_group) = b.parts(), self.shape(b)
        rows, coef, scale, k = np.arange(len(low)), notes.point[:, :-1], notes.point[:, -1], low.shape[1]
        anchor = np.argmax(np.where(unfixed := low < high, abs(coef), -1), axis=1)
        unscaled = ((low <= 0) & (high >= 0)).all(axis=1) & (not self.cover.scale)  # the anchor then sets it
        scale[unscaled] = abs(coef / abs(np.where(coef > 0, high, low)).clip(1))[rows, anchor][unscaled]
        points = np.nan_to_num(coef / scale[:, None]).clip(low, high)
        distance = np.where((must > 0) & (abs(points) < 1), 1 - abs(points), abs(points - np.rint(points)))
        matrix = hessian * unfixed[:, None] * unfixed[..., None]
        cost = (distance + 0.2) ** 2 / diagonal(np.linalg.inv(matrix + np.eye(k) * (1e-6 * matrix + 1e-100)))
        j = np.where(unscaled, anchor, np.argmax(np.where(unfixed, abs(cost), -1), axis=1))
        cuts, planned = np.rint(points[rows, j, None]) + np.array([1, 0]), (free > room) & ~by_group
        if by_group.any():  # take the group whose part of the score varies most
            product = hessian @ (terms := coef[..., None] * self.cover.member[b.columns])
            variance = abs((terms * product).sum(axis=1) - product[:, 0] ** 2 / hessian[:, 0, :1])
            group = np.argmax(np.where(group_must < group_may, variance, -1), axis=1)
            j, cuts[by_group] = np.where(by_group, 2 * k + group, j), (1, 2)
        j[planned], cuts[planned] = k, 2  # these parts are empty
        self.split(b, notes, np.c_[j, j], cuts, np.where(planned, PLAN, RELAX)[:, None])

    def lift(self, b: Boxes) -> float:
        """The most that whole scores add to a plane's height, for each unit of curvature."""
        return self.cover.scale**2 / 8 * self.cover.whole[b.columns].all()

    def fit(self, b: Boxes, notes: Notes, allowed: Array) -> tuple[Array, Array]:
        """Newton's method on each box's relaxation. The risks that a step predicts are offered as planes."""
        cover, live, entire = self.cover, allowed.any(axis=0), np.array_equal(allowed, b.parts()[3])
        (low, high), x = ((end * allowed)[:, live] for end in b.parts()[:2]), b.cells[:, live]
        scaled = ((low > 0) | (high < 0)).any(axis=1) & (not cover.scale)  # else any large scale will do
        if not cover.scale:
            low[:, 0], high[:, 0] = -np.inf, np.inf
        point = np.c_[notes.point[:, :-1][:, live], np.where(scaled, notes.point[:, -1], cover.scale or 1e30)]
        goal, lift, rows = self.claim - cover.least(b) + b.bound, self.lift(b), np.arange(len(low))
        best, value, hessians = point.copy(), rows + np.inf, np.zeros((len(rows), len(live), len(live)))
        for attempt in range(60):
            self.check_clock()
            at, weights, columns = point[rows], b.take(rows).weights / cover.total, b.columns[rows][:, live]
            at[:, -1:] = scale = at[:, -1:].clip(1e-300)
            at[:, :-1] = coef = at[:, :-1].clip(scale * low[rows], scale * high[rows])
            loss, slope, hessian, risk, rise = evaluate(x, weights, coef)
            kept, examples = loss <= value[rows] + 1e-14, cover.examples.T[columns]
            excess = (logits := times(examples.mT, coef)) - logits.clip(*cover.example_limits)
            loss += STIFFNESS * np.vecdot(excess, excess) / 2
            best[rows[kept]], value[rows[kept]] = at[kept], loss[kept]
            hessians[np.ix_(rows[kept], live, live)] = hessian[kept]
            gap, stiff = goal[rows] - loss - lift * hessian[:, 0, 0], STIFFNESS * (excess != 0)[:, None] * examples
            slope, hessian = slope + times(stiff, excess), hessian + stiff @ examples.mT
            step = newton_step(at, low[rows], high[rows], scaled[rows], slope, hessian)
            change, longest = step[:, :-1] @ x.T, 2 + np.vecdot(abs(coef), cover.spread[columns])
            gain = abs(np.vecdot(step[:, :-1], slope + times(hessian, step[:, :-1]) / 2))
            share = 1 / np.maximum(np.vecdot(weights.sum(axis=1), abs(change)) / longest, 1)[:, None]
            prices = STIFFNESS * excess + share * times(stiff.mT, step[:, :-1])
            gap -= np.vecdot(prices, prices) / (2 * STIFFNESS)
            if entire and (hopeful := kept & (gap + np.minimum(gain, loss / 2) <= TOLERANCE)).any():
                cover.plane(b, rows[hopeful], (risk + share * rise * change)[hopeful], prices[hopeful])
            short = goal[rows] - b.bound[rows]
            done = (gain < 0.03 * abs(gap)) & ((gap > TOLERANCE) | (not entire)) | (gain < 1e-20)
            done |= np.maximum(gain, loss - b.bound[rows]) < 0.03 * short
            done |= short < np.where(gain < 1e-13, TOLERANCE, 1e-11)
            point[rows] = np.where(kept[:, None], at + share * step, 0.7 * best[rows] + 0.3 * at)
            poor = rows[(loss > 1) & (attempt == 0)]  # a start worse than no model
            point[poor, :-1], point[poor[scaled[poor]], -1] = 0, 0
            if not len(rows := rows[~(done & kept)]):
                break
        notes.point = np.zeros_like(notes.point)
        notes.point[:, np.append(live, True)] = best
        return value, hessians


# ---- Part 3: reading and reporting ----
FORMAT, VERSION, MOST_BYTES, MOST_FEATURES, TIME_LIMIT = "lcpa-proof", 1, 2**25, 3000, 3600.0


class Checked(NamedTuple):
    lower_bound: float  # no feasible model has a lower objective; infinite if there is no feasible model
    objective: float  # of the proof's model, recomputed; infinite if it has none
    optimal: bool  # whether they are within 1e-8
    words: str  # the problem and the result

    def __str__(self) -> str:
        return self.words


@contextmanager
def reading(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, ValueError, RecursionError, OverflowError) as error:
        raise ProofError(f"cannot use {what}: {error!s:.200}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise ProofError(f"cannot use {what}: a part is missing or malformed ({error!r:.200})") from None


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def load(path: Any) -> dict[str, Any]:
    with reading(f"{path} as a proof"), gzip.open(path) as file:
        require(
            len(text := file.read(MOST_BYTES + 1)) <= MOST_BYTES, f"it unpacks to over {MOST_BYTES} bytes"
        )
        require((proof := json.loads(text))["format"] == FORMAT, "it is another kind of file")
        require(proof["version"] == VERSION, f"its version is {proof['version']}, and this reads {VERSION}")
        return proof


def numbers(values: Any, name: str, shape: tuple[int, ...], most: float, whole: bool = False) -> Array:
    """The ends of a range, when that is the shape, may be "-inf" and "inf"."""
    array = np.array(values, float).reshape(shape)
    finite = array[array != (-np.inf, np.inf)] if name.endswith(("limits", "intercept")) else array
    require((abs(finite) <= most).all() and not (whole and (finite % 1).any()), f"{name} has a wrong number")
    return array


def read_statement(stated: dict[str, Any], d: int) -> SimpleNamespace:
    require(len(stated["features"]) == d <= MOST_FEATURES, f"the table has {d} features")
    rows, examples, width = len(stated["rows"]), len(stated["examples"]), 2 * d + len(stated["groups"])
    forms: dict[str, Any] = {"scale": ((), 1e6), "size": ((2,), 1e6, True), "intercept": ((2,), 1e6, True)}
    forms |= {"points": ((d, 2), 1e4, True), "penalty": ((d,), 1e6), "groups": ((width - 2 * d, d), 1, True)}
    forms |= {"rows": ((rows, width), 1e12), "row_limits": ((rows, 2), np.inf)}
    forms |= {"examples": ((examples, d), 1e12), "example_limits": ((examples, 2), 750)}
    p = SimpleNamespace(**{name: numbers(stated[name], name, *form) for name, form in forms.items()})
    require(min(p.scale, p.penalty.min()) >= 0, "the scale or a penalty is negative")
    require(np.isinf(p.intercept).sum() in ((0, 2) if p.scale else (2,)), "the intercept's range is wrong")
    return p


def read_tree(entries: Any) -> list[Any]:
    """A split is followed by the subtrees of its parts. The first entry here is an idle split."""
    tree: list[Any] = [("split", [], [])]
    waiting = [tree[0][2]]
    for kind, *pairs in entries:
        require(waiting and kind in ("split", "plane", "leaf"), "its tree has an entry out of place")
        waiting.pop().append(len(tree))
        tree.append((kind, numbers(pairs, "its tree", (len(pairs), 2), 1e30).tolist(), []))
        waiting += [tree[-1][2]] * (len(pairs) + 1) * (kind == "split")
    require(not waiting, "a branch of its tree is missing")
    return tree


def in_words(p: SimpleNamespace, names: Array) -> Iterator[str]:
    kinds, kind = np.unique(np.c_[p.points, p.penalty], axis=0, return_inverse=True)
    for i, (low, high, cost) in enumerate(kinds):
        yield f"With points from {low:g} to {high:g} and penalty {cost:g}: {', '.join(names[kind.flat == i])}"
    yield "Size: from {:g} to {:g} features are used.".format(*p.size)
    fixed = "{:.12g} log-odds a point, with a whole intercept from {:g} to {:g}".format(p.scale, *p.intercept)
    yield f"Scale: {fixed if p.scale else f'free, with terms that average up to {LARGEST_TERM:g} log-odds'}."
    terms = [*(f"points of {name}" for name in names), *(f"[{name} is used]" for name in names)]
    terms += [f"[{' or '.join(names[group != 0])} is used]" for group in p.groups]
    for row, (low, high) in zip([*p.rows, *p.examples], [*p.row_limits, *p.example_limits], strict=True):
        total = " + ".join(f"{row[j]:.12g} x {terms[j]}" for j in np.flatnonzero(row)) or "0"
        total = f"scale x (intercept + {total})" if len(row) == len(names) else total
        yield f"Constraint: {low:.8g} <= {total} <= {high:.8g}."


@np.errstate(all="ignore")
def check(proof: Any, X: Array, y: Array, weights: Array, stated: Any, time_limit: float) -> Checked:
    """Verify a loaded proof for the problem `stated`. X and the weights are doubles; y is true or false."""
    with reading("the proof"):
        parts = np.array(X.shape, "i8"), np.flatnonzero(X), X[X != 0], y.astype("u1"), weights + 0.0
        digest = sha256(b"".join(sha256(part.data).digest() for part in parts)).hexdigest()
        require(proof["table"] == digest, "it was written for other rows, labels or weights")
        p, names = read_statement(stated, X.shape[1]), np.array([repr(name) for name in stated["features"]])
        for key, values in vars(read_statement(proof["statement"], X.shape[1])).items():
            require(np.array_equal(values, getattr(p, key)), f"it is for a problem that differs in {key!r}")
        cover, tree, objective = Cover(X, y, weights, p), read_tree(proof["tree"]), math.inf
        words = [f"Table: {len(y):,} rows, {y.sum():,} events, a total weight of {weights.sum():,.10g}."]
        words += [
            "Objective: the mean logistic loss, plus the penalty of each feature used.",
            *in_words(p, names),
        ]
        if model := proof["model"]:
            points = numbers(model["points"], "its model", X.shape[1:], 1e4)
            intercept, scale = numbers([model["intercept"], model["scale"]], "its model", (2,), 1e100)
            require(
                (objective := float(cover.objective(points, intercept, scale))) < math.inf,
                "its model is not feasible",
            )
            card = "".join(f"{points[j]:g} for {names[j]}, " for j in np.flatnonzero(points))
            words += [
                f"Model: {card}intercept {intercept:.9g}, scale {scale:.9g}; objective {objective:.10f}."
            ]
        require(
            0 <= (claim := float(proof["bound"])) <= objective * (1 + 1e-11) + 1e-8,
            "its bound is out of range",
        )
    if no_model := claim == math.inf:  # with no loss and no penalty, a bound above 0 shows that there is none
        cover.root.weights[:], cover.penalty[:] = 0, 0
    Guide(cover, 1e-7 if no_model else claim, tree, time_limit).run()
    bound = (
        0.0 if cover.open else claim if no_model and cover.closed > 0 else min(cover.closed, claim, objective)
    )
    optimal = objective - bound <= 1e-8
    verdict = (
        f"no feasible model has an objective below {bound:.10f}"
        if bound < math.inf
        else "no model is feasible"
    )
    words += [f"Verified: {verdict}." + " This one is optimal, to within 1e-8." * optimal]
    return Checked(bound, objective, optimal, "\n".join(words))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("proof")
    parser.add_argument("table", help="CSV: a header, then each row's label (0 or 1), weight and features")
    parser.add_argument("statement", type=Path, help="the problem, as JSON")
    parser.add_argument("--time-limit", type=float, default=TIME_LIMIT, metavar="SECONDS")
    given = parser.parse_args()
    try:
        table = np.loadtxt(given.table, delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
        data = table[:, 2:], table[:, 0] == 1, table[:, 1]
        print(check(load(given.proof), *data, json.loads(given.statement.read_bytes()), given.time_limit))
    except (OSError, ValueError) as error:
        raise SystemExit(f"Not verified: {error}") from None
