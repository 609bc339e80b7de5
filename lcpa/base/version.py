"""The release, for packaging, `lcpa --version` and the report."""

__version__ = "0.3.0"
