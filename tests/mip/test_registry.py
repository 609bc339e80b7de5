"""Backends are found by name, also those of other packages."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import lcpa
from lcpa.core.adapter import AdapterError
from lcpa.engine.mip.registry import installed, resolve
from lcpa.testing import brute_force

PLUGIN = """
import sys
from lcpa.solvers.highs import HighsAdapter

class Plugged(HighsAdapter):
    def solve(self, model, limits, oracle=None):
        print("plugged with", self.options, file=sys.stderr)
        return super().solve(model, limits)
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a package as pip does: its module, and its metadata beside it."""

    def install(name, source, package="lcpa_plugin"):
        (tmp_path / f"{package}.py").write_text(source)
        info = tmp_path / f"{package}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[lcpa.backends]\n{name} = {package}:Plugged\n")
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    sys.modules.pop("lcpa_plugin", None)


def test_another_package_adds_a_backend_for_python_and_the_command_line(install, tmp_path, capsys):
    install("plugged", PLUGIN)
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (80, 3))
    y = (X @ [2, -1, 1] + rng.logistic(size=80) > 1).astype(int)
    problem = lcpa.Problem(X, y, max_size=2)
    optimum = pytest.approx(brute_force(problem).objective, abs=1e-8)

    assert {"plugged", "scip", "highs", "ortools"} <= set(installed())
    result = lcpa.solve(problem, backend="plugged", tightening=False)
    assert (result.status, result.objective) == ("optimal", optimum)
    assert "plugged with {}" in capsys.readouterr().err

    np.savetxt(tmp_path / "t.csv", np.column_stack([y, X]), "%d", ",", header="y,a,b,c", comments="")
    flags = "--target y --max-size 2 --backend plugged --solver-option presolve=off --no-tightening --json"
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "lcpa", "fit", tmp_path / "t.csv", *flags.split()],
        env=os.environ | {"PYTHONPATH": paths},
        capture_output=True,
        text=True,
        check=True,
    )
    assert json.loads(done.stdout)["objective"] == optimum
    assert "plugged with {'presolve': 'off'}" in done.stderr


def test_an_unknown_name_suggests_the_closest():
    with pytest.raises(ValueError, match="unknown backend 'hihgs': did you mean 'highs'"):
        resolve("hihgs")


def test_an_absent_solver_says_what_to_install(install):
    install("plugged", "import a_solver_that_is_not_here")
    with pytest.raises(ValueError, match="needs the package a_solver_that_is_not_here"):
        resolve("plugged")


@pytest.mark.parametrize(
    "source", ["raise OSError('no licence')", "from numpy import nothing", "", "Plugged = dict"]
)
def test_a_broken_backend_is_not_called_absent(install, source):
    install("plugged", source)
    with pytest.raises(AdapterError, match="installed but broken"):
        resolve("plugged")


def test_a_name_claimed_twice_is_refused(install):
    install("highs", PLUGIN)
    with pytest.raises(ValueError, match="several packages"):
        resolve("highs")


def test_an_object_must_be_an_adapter_instance():
    adapter = resolve("highs")
    assert resolve(adapter) is adapter
    with pytest.raises(ValueError, match="instance of"):
        resolve(type(adapter))
    with pytest.raises(ValueError, match="through its constructor"):
        resolve(adapter, {"presolve": "off"})


def test_only_the_solver_asked_for_is_loaded():
    code = (
        "import sys; from lcpa.engine.mip.registry import installed, resolve; installed(); resolve('highs');"
        "print(*(name for name in ('highspy', 'pyscipopt', 'ortools') if name in sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["highspy"]
