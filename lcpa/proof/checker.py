"""Check a proof that no risk score has an objective below some bound. This file needs only NumPy.

Part 1 keeps all models in boxes, and has the only rules that divide a box or raise its bound. Part 2 chooses
which rule to apply, so a mistake there can only lower the result. Part 3 reads the files and reports.
docs/proofs.md in lcpa specifies the files, and derives the margins for rounding.
"""

import gzip
import json
import math
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from hashlib import sha256
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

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
        self.spread = weights @ abs(X) / self.total + abs(self.examples).max(axis=0, initial=1e-30)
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
        shifted = (Fraction(shift) * Fraction(value) for shift, value in zip(self.shift, points, strict=True))
        b, z = self.root.take([0]), np.r_[float(sum(shifted, Fraction(intercept))), points]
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
        order, starts = equal_rows(cells := b.cells.take(live := np.flatnonzero(b.parts()[3].any(axis=0)), 1))
        weights, cells = np.add.reduceat(b.weights[..., order], starts, axis=2), cells[order[starts]]
        ends = b.ends[..., self.coordinates(live[None], b.cells.shape[1])[0]]
        return self.exchange(b, Boxes(b.columns[:, live], ends, b.bound, weights, cells))[0]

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
        (low, high, must, *_), risks = (b := boxes.take(rows)).parts(), risks.clip(0, 1)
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
            together = least.clip(max=0) * caps.min(axis=1, where=must[:, 1:] > 0, initial=np.inf)
            least = np.fmax(together, np.vecdot(terms[:, 1:].clip(max=0), caps))
            height -= LARGEST_TERM * (abs(slope[:, 0]) + error[:, 0])
        boxes.bound[rows] = np.fmax(b.bound, height + (self.scale or 1) * least)

    def mean(self, weighted: Array, cells: Array) -> tuple[Any, float]:
        """Also a share of the terms' magnitudes that covers the rounding of this sum and of a plane."""
        total = sum(weighted[:, i : i + 512] @ cells[i : i + 512] for i in range(0, len(cells), 512))
        steps = min(len(cells), 512) + len(cells) / 512 + len(self.member) + len(self.examples) + 64
        return total / self.total, steps * 2.0**-53

    def count(self, b: Boxes, enough: float) -> Boxes:
        """Cover one box by every way to keep as many of its optional 0/1 features as there is room for. No
        model beats the best score for each cell on its own: the parts where that is `enough` are closed."""
        (must,), (may,) = b.parts()[2:4]
        chosen, free = np.flatnonzero(must), np.flatnonzero(may > must)
        x, room = b.cells.take([*free, 0], axis=1), self.max_size + 1 - len(chosen)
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
    cells = cells[order := np.argsort(cells @ np.cos(np.arange(cells.shape[1]) ** 2))]
    return order, np.flatnonzero(np.r_[True, (cells[1:] != cells[:-1]).any(axis=1)])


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
STIFFNESS = 200.0  # of the augmented Lagrangian that holds an example within its limits during a fit
FOLLOW, COUNT, PLAN, RELAX = range(4)  # what to do next with a box: see the Guide's methods


class ProofError(ValueError):
    """The proof is damaged, is for another problem, or does not prove its claim."""


@dataclass
class Notes:
    point: Array  # for each box: its last fit's coefficients in log-odds, then the scale
    action: Array
    step: Array  # its place in the file's tree, if the action is FOLLOW
    relaxed: Array  # the loss of its relaxation, or NaN if that has not been tried

    def take(self, rows: Any) -> "Notes":
        return Notes(self.point[rows], self.action[rows], self.step[rows], self.relaxed[rows])


def evaluate(x: Array, weights: Array, coef: Array, active: Array) -> tuple[Array, ...]:
    """For each box: the loss, its gradient and Hessian, and each cell's risk and that risk's derivative."""
    scores, weight, k = coef @ x.T, weights[:, 0] + weights[:, 1], x.shape[1]
    sure = 1 / (1 + (odds := np.exp(-np.minimum(abs(scores), 200))))
    wrong = np.where(scores > 0, weights[:, 0], weights[:, 1])
    loss = np.vecdot(wrong, abs(scores)) - np.vecdot(weight, np.log(sure))
    risk, rise = np.maximum(odds, scores > 0) * sure, odds * sure * sure
    if len(coef) * active.mean() > k / 2 and x.size * k < 2**22:
        hessian = ((weight * rise) @ (x[:, None] * x[..., None]).reshape(len(x), -1)).reshape(-1, k, k)
    else:
        hessian = np.zeros((len(coef), k, k))
        for matrix, root, own in zip(hessian, np.sqrt(weight * rise), active > 0, strict=True):
            matrix[np.outer(own, own)] = ((rows := x.T[own] * root) @ rows.T).ravel()
    return loss, (weight * risk - weights[:, 1]) @ x, hessian, risk, rise


def times(matrices: Array, vectors: Array) -> Array:
    return (matrices @ vectors[..., None])[..., 0]


def newton_step(point: Array, *model: Array) -> Array:
    """Minimise a quadratic with each coefficient from scale * low to scale * high, by guessing the ends that
    bind. The scale moves where `scaled`, and takes those coefficients along; it may stop at 0, the apex."""
    (low, high, _, slope, _), coef, scale, k = model, point[:, :-1], point[:, -1:], point.shape[1] - 1
    side = 1.0 * ((coef >= scale * high) & (slope <= 0)) - ((coef <= scale * low) & (slope > 0))
    steps, apex, rows = np.zeros_like(point), np.zeros(len(point), bool), np.arange(len(point))
    for guess in range(8):  # the later guesses release no end, so that they cannot cycle
        low, high, scaled, slope, hessian, held, stopped, at = (a[rows] for a in (*model, side, apex, point))
        along = times(hessian, tied := np.where(held > 0, high, np.where(held < 0, low, 0)))
        step = np.c_[(at[:, k:] * ~stopped[:, None] * tied - at[:, :k]) * (held != 0), -at[:, k] * stopped]
        moves, left = np.c_[held == 0, scaled & ~stopped], slope + times(hessian, step[:, :k])
        matrix = np.block([[hessian, along[..., None]], [np.c_[along, np.vecdot(along, tied)][:, None]]])
        matrix *= moves[:, None] & moves[..., None]
        matrix[:, range(k + 1), range(k + 1)] += 2e-15 * abs(matrix.diagonal(0, 1, 2)) + 1e-100
        move = np.linalg.solve(matrix, (np.c_[left, np.vecdot(left, tied)] * moves)[..., None])[..., 0]
        steps[rows] = step = step - move - np.c_[tied * move[:, k:], np.zeros(len(rows))]
        left, coef, scale = slope + times(hessian, step[:, :k]), (at + step)[:, :k], (at + step)[:, k:]
        outside = 1.0 * (coef > scale.clip(1e-300) * high) - (coef < scale.clip(1e-300) * low)
        side[rows] = np.where(held == 0, outside, held * ((held * left <= 0) | (low == high) | (guess > 2)))
        apex[rows] = scaled & np.where(stopped, np.vecdot(left, tied) >= 0, scale[:, 0] < 0)
        if not len(rows := rows[(held != side[rows]).any(axis=1) | (stopped != apex[rows])]):
            break
    return steps


class Guide:
    """Follows the file's tree, and searches below its leaves, until every box is closed."""

    def __init__(self, cover: Cover, claim: float, tree: list[Any], time_limit: float) -> None:
        self.cover, self.tree, self.deadline = cover, tree, time.monotonic() + time_limit
        self.enough, m = claim * (1 - 2e-12) - TOLERANCE, len(cover.member)
        self.binary = ((cover.root.cells == 0) | (cover.root.cells == 1)).all(axis=0)
        self.coarse = cover.scale * cover.spread > 5  # even one point is likely too much for such a column
        self.recalled = np.zeros(m)  # earlier fits: from 0, Newton's method crawls on long-tailed columns
        self.most_groups = cover.limits[(cover.terms[2 * m :] > 0).any(axis=0)].min(initial=np.inf)
        self.stack = [(cover.merge(cover.root), Notes(np.zeros((1, m + 1)), *np.zeros((3, 1), int)))]

    def run(self) -> None:
        while self.stack:
            b, notes = self.stack.pop()
            if len(kinds := np.unique(labels := self.labels(b, notes))) != 1 or kinds[0] < 0:
                self.stack += [(part, notes.take(rows)) for part, rows in self.cover.sort(b, labels)]
                continue
            if not (live := b.parts()[3].any(axis=0)).all():
                b, notes.point = self.cover.merge(b), notes.point[:, np.append(live, True)]
            (self.follow, self.count, self.plan, self.relax)[kinds[0] % 4](b, notes)

    def survey(self, b: Boxes) -> tuple[Any, ...]:
        """The loss that would prove the claim; the most that whole scores add to a plane, per unit of
        curvature; whether to choose among features next; and whether among groups."""
        if time.monotonic() > self.deadline:
            raise ProofError("the proof was not verified within the time limit: give a longer one")
        (low, high, must, *_), (chosen, allowed, used, usable) = b.parts(), [a.sum(1) for a in b.parts()[2:]]
        room = self.cover.max_size + 1 - chosen
        by_group = (usable > used.clip(self.most_groups)) & (self.most_groups - used < room)
        unsigned = (self.coarse[b.columns] & (must > 0) & (low * high < 0)).any(axis=1)
        by_feature = (allowed > self.cover.max_size + 1) & ~by_group & ~unsigned
        lift = self.cover.scale**2 / 8 * self.cover.whole[b.columns].all()
        return self.enough + TOLERANCE - self.cover.least(b) + b.bound, lift, by_feature, by_group

    def labels(self, b: Boxes, notes: Notes) -> Array:
        """Boxes with one label get one action, label % 4, as a batch. Those that can be closed get -1."""
        (must, may), n, most = b.parts()[2:4], len(b.cells), min(self.cover.max_size, 30)
        room, size, k = self.cover.max_size + 1 - must.sum(axis=1), may.sum(axis=1), may.any(axis=0).sum()
        binary, sets = (self.binary[b.columns] | (may == 0)).all(axis=1), (size - must.sum(axis=1)) ** room
        countable = binary & (room <= 3) & (n + 128 >= 4 << most) & (sets > 60) & (sets < 2**25 >> most)
        action = np.where(self.survey(b)[2], np.where(countable, COUNT, PLAN), RELAX)
        action = np.where(notes.action == PLAN, action, notes.action)
        action[self.cover.least(b) >= self.enough] = -1
        if len(action) < 2 or action.min() < action.max() or action[0] < 0:
            return action
        _, kind, count = np.unique(may @ np.cos(np.arange(may.shape[1]) ** 2), False, True, True)
        saved = n * (40 + k * k / 40) - np.where(binary, np.minimum(2**size / 2, n), n) * (40 + size**2 / 40)
        if np.ptp(kind := (kind + 1) * (count[kind] * saved > 4e5)):  # nanoseconds, with a table of their own
            return 4 * kind + action
        width = b.ends[0].size * (len(self.cover.limits) + self.cover.member.shape[1] + 2 * k)
        batch = 1 if action[0] <= COUNT else max(min(2**16 // n, 2**23 // width), 1)
        return 4 * (np.arange(len(action)) // batch) + action

    def split(self, b: Boxes, notes: Notes, at: Array, cuts: Array, action: Any, step: Any = 0) -> Notes:
        """Make the cuts that fit in memory. With k columns, coordinate k is 1: a cut at 2 there is idle."""
        most = 3 + 2**24 // (b.ends.size * (len(self.cover.limits) + self.cover.member.shape[1]))
        new, parent, part = self.cover.split(b, at[:, :most], cuts[:, :most])
        action, step = (np.broadcast_to(a, (len(at), at.shape[1] + 1))[parent, part] for a in (action, step))
        action[cut_short := (part == most) & (most < at.shape[1])], step[cut_short] = PLAN, 0
        relaxed = np.where((part == at.shape[1]) & (action == PLAN), notes.relaxed[parent], np.nan)
        self.stack.append((new, notes := Notes(notes.point[parent], action, step, relaxed)))
        return notes

    def follow(self, b: Boxes, notes: Notes) -> None:
        (_, pairs, parts), k, m = self.tree[notes.step[0]], b.columns.shape[1], len(self.binary)
        place = {j: local for local, j in enumerate(self.cover.coordinates(b.columns, m)[0].tolist())}
        at, cuts = np.array([(place[j], cut) if j in place else (k, 2) for j, cut in pairs]).reshape(-1, 2).T
        action = [PLAN if k < j < 2 * k else RELAX for j in [*at, k]]
        notes = self.split(b, notes, at[None].astype(int), cuts[None], action, parts)
        for i, (kind, pairs, _) in enumerate(self.tree[step] for step in notes.step):
            notes.action[i] = {"split": FOLLOW, "plane": RELAX}.get(kind, notes.action[i])
            if kind == "plane":
                notes.point[i, :-1] = [*map(dict(pairs).get, b.columns[0], [0] * k)]

    def count(self, b: Boxes, notes: Notes) -> None:
        new = self.cover.count(b, self.survey(b)[0][0])
        notes = notes.take(np.zeros(len(new.ends), int))
        notes.point, notes.action[:] = np.zeros((len(new.ends), new.columns.shape[1] + 1)), RELAX
        self.stack.append((new, notes))

    def plan(self, b: Boxes, notes: Notes) -> None:
        """Split on the use of the strongest features, until a plane can be expected to close the rest."""
        (must, may), rows, k = b.parts()[2:4], np.arange(len(b.ends)), b.columns.shape[1]
        loss, left, (order, gains) = self.fit(b, notes, must)[0], may > 0, np.zeros((2, len(rows), k))
        _, slope, hessian, _, _ = evaluate(b.cells, b.weights / self.cover.total, notes.point[:, :-1], may)
        (goal, lift, _, _), pivots = self.survey(b), hessian.diagonal(0, 1, 2)
        slack, floor = loss + lift * pivots[:, 0] / 2 - goal, 1e-9 * pivots + 1e-300
        for i in range(k):  # eliminate the chosen features, then always the one that adds least
            gain = np.where(must > 0, -1, slope * slope / (2 * (pivot := pivots.clip(0) + floor)))
            order[:, i] = j = np.where(left, gain + self.coarse[b.columns] * (1 - must), np.inf).argmin(1)
            gains[:, i], row, left[rows, j] = np.where(left, gain, -1)[rows, j], hessian[rows, j], False
            slope -= (factor := row / pivot[rows, j, None]) * slope[rows, j, None]
            hessian -= factor[..., None] * row[:, None]
        total, failed = np.cumsum(gains.clip(0), axis=1) + 1e-300, ~np.isnan(notes.relaxed)
        caution = 1.1 * np.where(failed, ((loss - notes.relaxed) / total[:, -1]).clip(0.3, 10), 1)
        head = ~(gains < 0) & ~(total * caution[:, None] <= slack[:, None])
        head[rows, may.sum(axis=1).astype(int) - 1] |= failed
        at, cuts = (values[:, head.any(axis=0)][:, ::-1] for values in (k + order.astype(int), 2 - head))
        self.split(b, notes, at, cuts, [PLAN] * at.shape[1] + [RELAX])

    def relax(self, b: Boxes, notes: Notes) -> None:
        """Try a plane. A single model is closed at whatever bound that gives; other boxes may need more."""
        notes.relaxed, hessian = self.fit(b, notes, b.parts()[3])
        single = np.equal(*b.parts()[:2]).all(axis=1)
        false = single & (notes.relaxed < self.survey(b)[0] - 2 * TOLERANCE)
        if false.any() and (false & self.cover.propagate(b)).any():
            raise ProofError("the proof's claim is false: a feasible model is better than its bound")
        for part, rows in self.cover.sort(b, -1 * (single & ~false | (self.cover.least(b) >= self.enough))):
            self.branch(part, notes.take(rows), hessian[rows])

    def branch(self, b: Boxes, notes: Notes, hessian: Array) -> None:
        """Split on the points that cost most to round, or on the strongest group; or leave it to `plan`."""
        (low, high, must, _, used, usable), (_, _, by_feature, by_group) = b.parts(), self.survey(b)
        rows, coef, scale, k = np.arange(len(low)), notes.point[:, :-1], notes.point[:, -1], low.shape[1]
        anchor = np.argmax(np.where(unfixed := low < high, abs(coef), -1), axis=1)
        unscaled = ((low <= 0) & (high >= 0)).all(axis=1) & (not self.cover.scale)  # the anchor then sets it
        scale[unscaled] = abs(coef / abs(np.where(coef > 0, high, low)).clip(1))[rows, anchor][unscaled]
        points, matrix = np.nan_to_num(coef / scale[:, None]).clip(low, high), hessian * unfixed[:, None]
        distance = np.where((must > 0) & (abs(points) < 1), 1 - abs(points), abs(points - np.rint(points)))
        variance = np.linalg.inv(matrix + np.eye(k) * (1e-6 * matrix + 1e-100)).diagonal(0, 1, 2)
        j = np.where(unscaled, anchor, np.where(unfixed, (distance + 0.2) ** 2 / abs(variance), -1).argmax(1))
        nearest, wide = np.rint(points[rows, j]), (high - low)[rows, j] > 1e5
        cuts = -np.sort(-np.c_[nearest + 1, nearest, np.where(wide, (low + high)[rows, j] // 2, nearest)])
        if by_group.any():
            product = hessian @ (terms := coef[..., None] * self.cover.member[b.columns])
            strength = abs((terms * product).sum(axis=1) - product[:, 0] ** 2 / hessian[:, 0, :1])
            j[by_group], cuts[by_group] = 2 * k + np.where(used < usable, strength, -1).argmax(1)[by_group], 1
        j[by_feature], cuts[by_feature] = k, 2
        self.split(b, notes, np.c_[j, j, j], cuts, np.where(by_feature, PLAN, RELAX)[:, None])

    def fit(self, b: Boxes, notes: Notes, allowed: Array) -> tuple[Array, Array]:
        """Newton's method on each box's relaxation. The risks that a step predicts are offered as planes."""
        cover, entire, (goal, lift, _, _) = self.cover, np.array_equal(allowed, b.parts()[3]), self.survey(b)
        (low, high), best, limits = (a * allowed for a in b.parts()[:2]), notes.point, cover.example_limits
        scaled = ((low > 0) | (high < 0)).any(axis=1) & (not cover.scale)  # else any large scale will do
        forced = np.vecdot(np.maximum(low, -high).clip(0), spread := cover.spread[b.columns])
        best[:, -1] = np.where(scaled, np.where(best[:, -1] < 1e40, best[:, -1], 1), cover.scale or 1e40)
        restart = np.fmin(cover.scale, 3 / forced) if cover.scale else ~scaled * 1e40
        if not cover.scale:
            low[:, 0], high[:, 0] = -np.inf, np.inf
        best[:, :-1] = np.where(best[:, :-1] == 0, self.recalled[b.columns], best[:, :-1])
        point, rows, value = best.copy(), np.arange(len(low)), np.full(len(low), np.inf)
        hessians, paid = np.zeros((*low.shape, low.shape[1])), np.zeros((len(low), len(cover.examples)))
        x = np.asfortranarray(b.cells)  # so that a box's own columns are quick to take
        for attempt in range(60):
            at, weights = point[rows], (b.weights[rows] if len(b.weights) > 1 else b.weights) / cover.total
            at[:, -1:] = scale = at[:, -1:].clip(1e-300)
            at[:, :-1] = coef = at[:, :-1].clip(scale * low[rows], scale * high[rows])
            loss, slope, hessian, risk, rise = evaluate(x, weights, coef, allowed[rows])
            examples, ridged = cover.examples.T[b.columns[rows]], hessian * (1 + 1e-12 * np.eye(len(coef.T)))
            after = logits = times(examples.mT, coef) + (before := paid[rows]) / STIFFNESS
            for _ in range(5 if examples.size else 1):  # guess the examples' limits that bind after the step
                stiff = STIFFNESS * (binds := after != (ends := after.clip(*limits)))[:, None] * examples
                model = slope + times(stiff, logits - ends), ridged + stiff @ examples.mT
                step = newton_step(at, low[rows], high[rows], scaled[rows], *model)
                after = logits + times(examples.mT, step[:, :-1])
                if (np.where(binds, ends, after) == after.clip(*limits)).all():
                    break
            prices, excess = STIFFNESS * (after - ends) * binds, ((logits - logits.clip(*limits)) ** 2).sum(1)
            fall = np.vecdot(step[:, :-1], slope + times(hessian, step[:, :-1]) / 2)
            gain = abs(fall + (prices**2).sum(axis=1) / (2 * STIFFNESS) - STIFFNESS * excess / 2)
            change, longest = step[:, :-1] @ x.T, 2 + np.vecdot(abs(coef), spread[rows])
            share = 1 / np.maximum(np.vecdot(weights.sum(axis=1), abs(change)) / longest, 1)[:, None]
            kept = (loss := loss + STIFFNESS * excess / 2) <= value[rows] + 1e-14
            moved, ceiling = ((prices - before) ** 2).sum(1) / STIFFNESS, loss + (prices**2).sum(1) / 50
            for stored, latest in (best, at), (value, ceiling), (hessians, hessian), (paid, share * prices):
                stored[rows[kept]] = latest[kept]
            gap = goal[rows] - loss - lift * hessian[:, 0, 0] + (before**2).sum(axis=1) / (2 * STIFFNESS)
            if entire and (hopeful := kept & (gap + np.minimum(gain, loss / 2) <= TOLERANCE + moved)).any():
                cover.plane(b, rows[hopeful], (risk + share * rise * change)[hopeful], prices[hopeful])
            gain += 10 * moved
            done = (gain < 0.03 * abs(gap)) & ((gap > TOLERANCE) | (not entire)) | (gain < 1e-20)
            done |= np.maximum(gain, loss - b.bound[rows]) < 0.03 * (short := goal[rows] - b.bound[rows])
            done |= short < np.where(gain < 1e-13, TOLERANCE, 1e-11)
            point[rows] = np.where(kept[:, None], at + share * step, 0.7 * best[rows] + 0.3 * at)
            poor = rows[(loss > 1) & (attempt == 0)]  # start again, at a scale that keeps risks moderate
            point[poor, :-1], point[poor, -1], value[poor], paid[poor] = 0, restart[poor], np.inf, 0
            grown = rows[done & kept & (scale[:, 0] < cover.scale)]  # and return to the true scale in stages
            point[grown, -1], value[grown] = np.minimum(30 * point[grown, -1], cover.scale), np.inf
            point[grown, :-1] *= point[grown, -1:] / best[grown, -1:]
            rows = rows[~(done & kept) | (short > 0) & np.isinf(value[rows])]
            if not len(rows) or time.monotonic() > self.deadline:
                break
        own = (allowed > 0) & ~self.binary[b.columns] & (value < 1)[:, None]
        self.recalled[b.columns[own]] = best[:, :-1][own]
        return np.where(best[:, -1] < cover.scale, np.inf, value), hessians


# ---- Part 3: reading and reporting ----
FORMAT, VERSION, TIME_LIMIT = "lcpa-proof", 1, 3600.0
MOST_BYTES, MOST_FEATURES, MOST_TERMS, MOST_ENTRIES, MOST_WAITING = 2**25, 2000, 2**22, 2**18, 10_000


@contextmanager
def reading(what: str) -> Any:
    try:
        yield
    except Exception as error:
        malformed = "a part is missing or malformed: " * isinstance(error, LookupError | TypeError)
        raise ProofError(f"cannot use {what}: {malformed}{error!s:.200}") from None


def require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ProofError(otherwise)


def load(path: Any) -> dict[str, Any]:
    with reading(f"{path} as a proof"), gzip.open(path) as file:
        require(len(text := file.read(MOST_BYTES + 1)) <= MOST_BYTES, f"it is over {MOST_BYTES:,} bytes")
        require((proof := json.loads(text))["format"] == FORMAT, "it is another kind of file")
        require(proof["version"] == VERSION, f"its version is {proof['version']}, and this reads {VERSION}")
        return proof


def numbers(values: Any, name: str, shape: tuple[int, ...], most: float, whole: bool = False) -> Array:
    array = np.fromiter(np.array(values, object).flat, float).reshape(shape)
    finite = array[array != (-np.inf, np.inf)] if name.endswith(("limits", "intercept")) else array
    require((abs(finite) <= most).all() and not (whole and (finite % 1).any()), f"{name} has a wrong number")
    return array


def read_statement(stated: dict[str, Any], d: int) -> SimpleNamespace:
    require(len(stated["features"]) == d <= MOST_FEATURES, f"it is not for a table with {d} features")
    rows, examples, groups = len(stated["rows"]), len(stated["examples"]), len(stated["groups"])
    require((rows + examples + groups) * (2 * d + groups) <= MOST_TERMS, "it has too many constraints")
    forms: dict[str, Any] = {"scale": ((), 1e6), "size": ((2,), 1e6, True), "intercept": ((2,), 1e6, True)}
    forms |= {"points": ((d, 2), 1e4, True), "penalty": ((d,), 1e6), "groups": ((groups, d), 1, True)}
    forms |= {"rows": ((rows, 2 * d + groups), 1e12), "row_limits": ((rows, 2), sys.float_info.max)}
    forms |= {"examples": ((examples, d), 1e12), "example_limits": ((examples, 2), 750)}
    p = SimpleNamespace(**{name: numbers(stated[name], name, *form) for name, form in forms.items()})
    require(min(p.scale, p.penalty.min()) >= 0, "the scale or a penalty is negative")
    require(np.isinf(p.intercept).sum() in ((0, 2) if p.scale else (2,)), "the intercept's range is wrong")
    return p


def read_tree(entries: Any) -> list[Any]:
    """A split is followed by the subtrees of its parts. The first entry here has the root as its one part."""
    tree: list[Any] = [("start", [], (waiting := [list[int]()])[0])]
    for kind, *pairs in entries:
        require(waiting and kind in ("split", "plane", "leaf"), "its tree has an entry out of place")
        require(len(tree) <= MOST_ENTRIES and len(waiting) <= MOST_WAITING, "its tree is too large")
        waiting.pop().append(len(tree))
        tree.append((kind, numbers(pairs, "its tree", (len(pairs), 2), 1e30).tolist(), []))
        waiting += [tree[-1][2]] * (len(pairs) + 1) * (kind == "split")
    require(not waiting, "a branch of its tree is missing")
    return tree


def in_words(p: SimpleNamespace, names: Array) -> Any:
    yield f"Objective: mean logistic loss plus penalties, using {p.size[0]:g} to {p.size[1]:g} features."
    for low, high, cost in np.unique(kinds := np.c_[p.points, p.penalty], axis=0):
        alike = names[(kinds == (low, high, cost)).all(axis=1)]
        yield f"With points from {low:g} to {high:g} and penalty {cost:g}: {', '.join(alike)}"
    fixed = "{:.12g} log-odds a point, with a whole intercept from {:g} to {:g}".format(p.scale, *p.intercept)
    yield f"Scale: {fixed if p.scale else f'free, with terms that average up to {LARGEST_TERM:g} log-odds'}."
    terms = [*(f"points of {name}" for name in names), *(f"[{name} is used]" for name in names)]
    terms += [f"[{' or '.join(names[group != 0])} is used]" for group in p.groups]
    for row, (low, high) in zip([*p.rows, *p.examples], [*p.row_limits, *p.example_limits], strict=True):
        parts = [f"{row[j]:.12g} x " * bool(row[j] != 1) + terms[j] for j in np.flatnonzero(row)] or ["0"]
        total = ("scale x (intercept + {})" if len(row) == len(names) else "{}").format(" + ".join(parts))
        span = [f"at least {low:.8g}"] * bool(low > -np.inf) + [f"at most {high:.8g}"] * bool(high < np.inf)
        yield f"Constraint, that this is {' and '.join(span) or 'anything'}: {total}."


@np.errstate(all="ignore")
def check(proof: Any, X: Array, y: Array, weights: Array, stated: Any, seconds: float) -> tuple[Any, ...]:
    """The verified bound, the objective of the proof's model, and words. X and the weights are doubles."""
    with reading("the proof"):
        parts = np.array(X.shape, "i8"), np.flatnonzero(X), X[X != 0], y.astype("u1"), weights + 0.0
        digest = sha256(b"".join(sha256(part.data).digest() for part in parts)).hexdigest()
        require(proof["table"] == digest, "it was written for other rows, labels or weights")
        require(abs(X).max() <= 1e12 and 0 <= weights.min() <= weights.sum() < 1e200, "the table is invalid")
        p, names = read_statement(stated, X.shape[1]), np.array([*map(repr, stated["features"])], object)
        for key in vars(p):
            require(stated[key] == proof["statement"][key], f"it is for a problem that differs in {key!r}")
        cover, tree, objective = Cover(X, y, weights, p), read_tree(proof["tree"]), math.inf
        words = [f"Table: {len(y):,} rows, {y.sum():,} events, and a total weight of {weights.sum():,.10g}."]
        words += in_words(p, names)
        if model := proof["model"]:
            z = numbers([*model["points"], model["intercept"], model["scale"]], "its model", (-1,), 1e300)
            objective = float(cover.objective(z[:-2], *z[-2:]))
            require(objective < math.inf, "its model is not feasible")
            card = "".join(f"{z[j]:g} for {names[j]}, " for j in np.flatnonzero(z[:-2]))
            words += [f"Model: {card}intercept {z[-2]:.9g}, scale {z[-1]:.9g}; objective {objective:.10f}."]
        require(0 <= (claim := float(proof["bound"])) <= objective * (1 + 1e-11) + 1e-7, "its bound is wrong")
    if no_model := claim == math.inf:  # with no loss and no penalty, a bound above 0 shows that there is none
        cover.root.weights[:], cover.penalty[:] = 0, 0
    Guide(cover, 1e-7 if no_model else claim, tree, seconds).run()
    bound = claim if no_model and cover.closed > 0 else min(cover.closed, claim, objective)
    require(not cover.open and bound >= claim * (1 - 1e-6) - 1e-6, f"the proof shows only {bound:.10g}")
    verdict = f"has an objective below {bound:.10f}" if bound < math.inf else "is feasible"
    optimal = ", so this one is optimal to within 1e-8" * (objective - bound <= 1e-8)
    return bound, objective, "\n".join([*words, f"Verified: no model of this problem {verdict}{optimal}."])


if __name__ == "__main__":
    try:
        require(len(sys.argv) in (4, 5), "usage: python checker.py PROOF TABLE.csv STATEMENT.json [SECONDS]")
        table = np.loadtxt(sys.argv[2], delimiter=",", skiprows=1, ndmin=2, encoding="utf-8")
        stated, seconds = json.loads(Path(sys.argv[3]).read_bytes()), float([*sys.argv, str(TIME_LIMIT)][4])
        print(check(load(sys.argv[1]), table[:, 2:], table[:, 0] == 1, table[:, 1], stated, seconds)[2])
    except (OSError, ValueError, IndexError) as error:
        sys.exit(f"Not verified: {error}")
