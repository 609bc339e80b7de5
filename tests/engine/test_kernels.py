"""The loss and its cuts against their NumPy twins, for each way of storing a column."""

import numpy as np
import pytest
from medium import start_run
from scipy import sparse
from scipy.special import expit

import lcpa
from lcpa.engine import packing
from lcpa.engine.instance import Instance
from lcpa_ext.records import Kind

pytestmark = pytest.mark.usefixtures("kernel")
STORED = {
    Kind.CONSTANT: lambda z: np.full_like(z, 2.5),
    Kind.BITS: lambda z: np.where(z > 0.3, -1.5, 4),
    Kind.BYTES: lambda z: 3 * np.round(2 * z),
    Kind.SHORTS: lambda z: np.round(z, 2),
    Kind.REALS: lambda z: z,
    Kind.SPARSE: lambda z: np.where(z > 1.5, z, 0),
}


def table(kind, rows, weighted=False):
    rng = np.random.default_rng(rows)
    X = STORED[kind](rng.normal(size=(rows, 6)))
    X[1::7] = X[0]  # equal rows, which are merged
    y = np.arange(rows) % 3 == 0
    return X, y, rng.uniform(0, 3, rows) if weighted else None


def problem_of(kind, X, y, weights, **settings):
    return lcpa.Problem(
        sparse.csc_array(X) if kind == Kind.SPARSE else X, y, sample_weight=weights, **settings
    )


def twin(X, y, weights, point, scale=1.0):
    rows = np.column_stack([X, np.ones(len(X))]) * np.where(y, scale, -scale)[:, None]
    margins = rows @ point
    gradient = np.average(-expit(-margins)[:, None] * rows, axis=0, weights=weights)
    return np.average(np.logaddexp(0, -margins), weights=weights), gradient


@pytest.mark.parametrize("kind", STORED)
def test_each_kind_of_column_is_stored_as_meant(kind):
    problem = problem_of(kind, *table(kind, 1100))
    assert {column.kind for column in packing.pack(problem.X, lambda: None)} == {kind}


def test_values_that_are_only_nearly_decimals_stay_doubles():
    X = table(Kind.SHORTS, 1100)[0]
    X[-1] += 1e-13
    assert {column.kind for column in packing.pack(X, lambda: None)} == {Kind.REALS}


def test_a_loss_worked_out_by_hand():
    instance = Instance(lcpa.Problem([[1], [0], [0]], [1, 1, 0]))
    loss, gradient = instance.loss_and_gradient([np.log(3), 0])
    assert loss == pytest.approx((np.log(4 / 3) + 2 * np.log(2)) / 3, rel=1e-15)
    assert gradient == pytest.approx([-1 / 12, -1 / 12], rel=1e-14)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("rows", [3, 64, 513, 1100])
@pytest.mark.parametrize("kind", STORED)
def test_loss_and_gradient_at_any_score(kind, rows, weighted):
    X, y, weights = table(kind, rows, weighted)
    X.flags.writeable = False
    instance = Instance(problem_of(kind, X, y, weights, scale=0.7))
    for reach in (0, 1e-3, 1, 30, 1e6):
        point = reach * np.random.default_rng(1).normal(size=7)
        (loss, gradient), expected = instance.loss_and_gradient(point), twin(X, y, weights, point, 0.7)
        assert loss == pytest.approx(expected[0], rel=1e-13)
        assert gradient == pytest.approx(expected[1], abs=1e-13)


@pytest.mark.parametrize("scale", [0.3, 1, 4])
@pytest.mark.parametrize("kind", STORED)
def test_a_cut_touches_the_loss_and_lies_below_it(kind, scale):
    X, y, weights = table(kind, 1100, weighted=True)
    run, rng = start_run(problem_of(kind, X, y, weights, scale=scale)), np.random.default_rng(2)
    for reach in (0.05, 0.5, 5):
        point = rng.uniform(-reach, reach, 7)
        constant, gradient = run.cut(point, lattice=False)
        assert constant + gradient @ point == pytest.approx(twin(X, y, weights, point, scale)[0], abs=1e-9)
        for other in np.clip(point + rng.normal(size=(20, 7)) * np.geomspace(1e-7, 3, 20)[:, None], -5, 5):
            assert constant + gradient @ other <= twin(X, y, weights, other, scale)[0]


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_a_lattice_cut_is_higher_yet_below_the_loss_at_whole_points(scale):
    rng = np.random.default_rng(3)
    X, y = rng.integers(0, 2, (200, 2)), rng.random(200) < 0.3
    run = start_run(lcpa.Problem(X, y, scale=scale))
    grid = np.stack(np.meshgrid(*[np.arange(-3, 4)] * 3), axis=-1).reshape(-1, 3)
    losses = np.array([twin(X, y, None, point, scale)[0] for point in grid])
    for point in [[0, 0, -0.5], *rng.uniform(-2, 2, (10, 3))]:
        (plain, gradient), (lifted, same) = run.cut(point, lattice=False), run.cut(point, lattice=True)
        assert lifted > plain and np.array_equal(gradient, same)
        assert np.all(lifted + grid @ gradient <= losses)
    constant, gradient = run.cut([0, 0, -0.5], lattice=True)
    assert np.min(losses - constant - grid @ gradient) < 1e-9  # it cannot be lifted further
