"""A build whose kernels misread the data is refused before it can prove anything."""

from importlib import import_module
from types import ModuleType

import numpy as np
import pytest

import lcpa
import lcpa_ext
from lcpa.engine.data import instance
from lcpa.engine.data.self_check import check_kernels
from lcpa_ext.records import Kind


def misreading(kind):
    """Kernels that read one kind of column as zeros, as GCC 11.2 made them read bytes."""

    def zeroed(column):
        return (
            column._replace(bottom=0, top=0) if column.data is None else column._replace(data=0 * column.data)
        )

    def table(columns, *rest, **more):
        return lcpa_ext.kernels.MergedTable(
            [zeroed(c) if c.kind == kind else c for c in columns], *rest, **more
        )

    broken = ModuleType("lcpa_ext.broken")
    vars(broken).update(Searcher=lcpa_ext.kernels.Searcher, MergedTable=table)
    return broken


@pytest.mark.parametrize("path", lcpa_ext.AVAILABLE)
def test_every_build_passes(path):
    assert check_kernels(import_module(f"lcpa_ext.{path}")) is None


@pytest.mark.parametrize("kind", Kind)
def test_kernels_that_misread_a_kind_of_column_solve_nothing(kind, monkeypatch):
    monkeypatch.setattr(instance, "kernels", misreading(kind))
    with pytest.raises(RuntimeError, match=f"disagree with NumPy.*{kind.name}.*LCPA_KERNEL=portable"):
        lcpa.solve(lcpa.Problem(np.eye(4), [0, 1, 1, 0]))


def test_kernels_that_close_too_much_are_refused():
    class Overeager:
        def __init__(self, *arguments):
            self.real = lcpa_ext.kernels.Searcher(*arguments)
            self.loss = self.real.loss

        def _search(self, task, cap, budget):
            return self.real._search(task, cap - 1e-3, budget)

    broken = misreading(None)
    broken.Searcher = Overeager
    with pytest.raises(RuntimeError, match="a bound from counts of rows"):
        check_kernels(broken)
