"""One adapter per MIP solver. Each module loads its solver, so none is imported here."""
