"""The engine, compiled for AVX2."""

include "engine.pxi"
