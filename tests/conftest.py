"""Fixtures and Hypothesis profiles for the whole suite."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

_COMMON = {"deadline": None, "suppress_health_check": list(HealthCheck), "print_blob": True, "database": None}
settings.register_profile("quick", max_examples=25, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=500, derandomize=False, **_COMMON)
settings.register_profile("unshrunk", settings.get_profile("quick"), phases=[Phase.generate])
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would ignore Ctrl-C


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public tables."""
    if not os.environ.get("LCPA_DATA"):
        pytest.skip("LCPA_DATA does not name the folder of public tables; see docs/testing.md")
    return Path(os.environ["LCPA_DATA"]).resolve()
