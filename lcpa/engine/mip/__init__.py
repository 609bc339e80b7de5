"""The MIP backends: one formulation and one cut layer under a lazy and an iterated driver."""

from lcpa.engine.mip.drivers import run
from lcpa.engine.mip.registry import installed, resolve

__all__ = ["installed", "resolve", "run"]
