"""The engine, compiled for any processor."""

include "engine.pxi"
