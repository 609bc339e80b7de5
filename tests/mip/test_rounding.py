"""Rounding a row for a solver never loses a point, checked in exact arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

from lcpa.core.adapter import Row
from lcpa.engine.mip import rounding

GRID = list(itertools.product(range(-2, 3), repeat=3))
REACH = np.full(3, 2.0)


def holds(row, point):
    activity = sum(
        Fraction(value) * point[j] for j, value in zip(row.indices, row.values.tolist(), strict=True)
    )
    return row.low <= activity <= row.high


def random_rows(count):
    """Rows of mixed sizes, with a point of the grid on or next to each side."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        values = rng.normal(size=3) * 10.0 ** rng.choice([-10, -3, 0, 0, 1, 9], 3)
        values = np.rint(values) + 1 if rng.random() < 0.2 else values
        yield Row(np.arange(3), values, *sorted(float(values @ rng.choice(GRID)) for _ in range(2)))


def lost_points(transform, whole):
    for row in random_rows(40):
        rounded = transform(row, REACH, whole)
        yield from (point for point in GRID if holds(row, point) and not holds(rounded, point))


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("transform", [rounding.relaxed, rounding.normalised])
def test_no_point_is_lost(transform, whole):
    assert not list(lost_points(transform, whole))


@pytest.mark.parametrize("whole", [False, True])
def test_rounding_without_moving_the_sides_would_be_noticed(whole):
    assert list(
        lost_points(
            lambda row, reach, whole: rounding.relaxed(row, 1e-3 * reach, whole)._replace(
                low=row.low, high=row.high
            ),
            whole,
        )
    )


def test_a_solver_of_integers_gets_whole_numbers_that_floats_hold_exactly():
    for row in random_rows(100):
        for given in (row, row._replace(low=1e300, high=math.inf)):
            rounded = rounding.normalised(given, REACH, whole=True)
            numbers = np.array([*rounded.values, rounded.low, rounded.high])
            numbers = numbers[np.isfinite(numbers)]
            assert (numbers == np.rint(numbers)).all()
            assert (abs(numbers) < 2**53).all()


@pytest.mark.parametrize("whole", [False, True])
def test_rounding_admits_no_point_that_clearly_breaks_the_row(whole):
    row = Row(np.arange(3), np.array([0.1, 0.2, -0.7]), -0.25, 0.31)
    rounded = rounding.normalised(row, REACH, whole)
    assert [holds(rounded, point) for point in GRID] == [holds(row, point) for point in GRID]
