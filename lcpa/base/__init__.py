"""Checks on input, its limits, and files: what every other package builds on."""
