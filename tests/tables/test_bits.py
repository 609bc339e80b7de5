"""A table kept as bits acts as the same table in bytes."""

import numpy as np
import pytest

from lcpa import cross_validate
from lcpa.base.bits import BitMatrix, pack_column
from lcpa.base.digest import data_digest
from lcpa.front import prepare

DENSE = np.random.default_rng(0).integers(0, 2, (77, 5), np.uint8)
BITS = BitMatrix([pack_column(column) for column in DENSE.T], len(DENSE))


@pytest.mark.parametrize("columns", [slice(None), 3, -1, [4, 0], np.zeros(0, int)])
@pytest.mark.parametrize(
    "rows",
    [
        slice(None),
        slice(13, 70),
        slice(63, 999),
        slice(5, 5),
        slice(None, None, -7),
        9,
        [76, 0],
        DENSE[:, 0] > 0,
    ],
)
def test_indexing(rows, columns):
    assert np.array_equal(BITS[rows, columns], DENSE[rows][..., columns])


def test_as_a_whole():
    assert np.array_equal(BITS.astype(float), DENSE) and (BITS.min(), BITS.max()) == (0, 1)
    assert data_digest(BITS, DENSE[:, 0] > 0, None) == data_digest(DENSE, DENSE[:, 0] > 0, None)


@pytest.mark.parametrize("scale", [1, "free"])
def test_the_same_cards(monkeypatch, scale):
    rng = np.random.default_rng(1)
    table = {"a": rng.integers(0, 4, 333), "b": rng.choice(list("xyz"), 333)}
    y = table["a"] + 2 * (table["b"] == "y") + rng.logistic(size=333) > 2
    keywords, found = {"binarize": True, "max_size": 2, "scale": scale}, []
    for limit in (10**9, 0):
        monkeypatch.setattr(prepare, "MAX_BYTES", limit)
        prepared = prepare.prepare(table, y, **keywords)
        assert isinstance(prepared.problem.X, BitMatrix) == (limit == 0)
        objectives = [card.objective for card in prepared.solve(pool_size=3).pool]
        found.append([*objectives, cross_validate(table, y, folds=2, **keywords).summary("log_loss")[0]])
    assert found[0] == pytest.approx(found[1])
