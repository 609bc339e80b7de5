"""The single-precision entropy functions stay below the entropy, and close to it."""

import re
import runpy
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import lcpa_ext

ROOT = Path(__file__).parents[2]


def entropy(a, b):
    rare, common = np.minimum(a, b).astype(float), np.maximum(a, b).astype(float)
    odds = np.maximum(rare / np.maximum(common, 1e-300), 1e-300)
    return np.where(rare > 0, (rare + common) * np.log1p(odds) - rare * np.log(odds), 0)


def in_floats(path, a, b):
    a, b = (np.resize(x, -(-len(x) // 16) * 16).astype(np.float32) for x in (a, b))
    out = np.empty((2, len(a)), np.float32)
    import_module(f"lcpa_ext.{path}").float_entropies(a, b, out)
    return a, b, out.astype(float)


def floats_between(low, high, count):
    """Evenly spaced in their bits, with both neighbours of every power of two."""
    first, last = np.array([low, high], np.float32).view(np.int32).tolist()
    powers = np.arange((first >> 23) + 1, (last >> 23) + 1) << 23
    bits = np.concatenate([np.arange(first, last, (last - first) // count | 1), powers - 1, powers, [last]])
    return bits.astype(np.int32).view(np.float32)


@pytest.mark.parametrize("path", lcpa_ext.AVAILABLE)
def test_entropy_of_a_risk(path):
    risks = np.concatenate([[0], floats_between(1e-36, 0.5, 100_000), floats_between(1 / 16, 0.5, 200_000)])
    t, _, (_, found) = in_floats(path, risks, risks)
    exact = entropy(t, 1 - t.astype(float))
    assert np.all(found <= exact) and np.all(found >= exact * (1 - 1e-5))


@pytest.mark.parametrize("ratio", [1, 2.7, 1e-9, 1e9])
@pytest.mark.parametrize("path", lcpa_ext.AVAILABLE)
def test_entropy_of_two_weights(path, ratio):
    """Counts of up to 2**29, with the events' times the ratio of the two labels' units."""
    small = np.mgrid[:150, :150].reshape(2, -1)
    large = np.rint(2 ** np.random.default_rng(0).uniform(0, 29, (2, 100_000)))
    others, events = np.hstack([small, large])
    a, b, (found, _) = in_floats(path, others, events * ratio)
    exact = entropy(a, b)
    assert np.all(found <= exact) and np.all(found >= exact * (1 - 2e-3))


def test_the_script_gives_the_coefficients_and_margins_in_use():
    source = (ROOT / "lcpa_ext/bounds/polynomials.pxi").read_text()
    written = np.array(re.findall(r"\d\.\d{6,}", source), float)
    in_use = runpy.run_path(str(ROOT / "tools/fit_polynomials.py"))["IN_USE"]
    for name, margin in {"entropy_from_below": "6.5e-4", "unit_entropy": "2e-6"}.items():
        assert f"- {margin}" in source and sum(part.error() for part in in_use[name]) < float(margin)
        for part in in_use[name]:
            assert all(np.abs(written - abs(value)).min() < 1e-8 for value in part.coefficients())
