"""The solver: heuristics, bound tightening and the drivers that search for a proof."""
