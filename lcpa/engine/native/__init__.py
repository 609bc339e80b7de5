"""The driver of the native search."""
