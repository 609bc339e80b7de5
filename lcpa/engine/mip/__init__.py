"""The MIP backends: one formulation and one cut layer under a lazy and an iterated driver."""
