from importlib import import_module

import pytest

import lcpa_ext
from lcpa.engine import feasibility, instance, packing, pool


@pytest.fixture(params=lcpa_ext.AVAILABLE)
def kernel(request, monkeypatch):
    """Runs a test on each build of the engine that this processor can run."""
    for module in (feasibility, instance, packing, pool):
        monkeypatch.setattr(module, "kernels", import_module(f"lcpa_ext.{request.param}"))
