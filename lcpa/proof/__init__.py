"""Proofs of a bound: the writer, and a checker that shares no code with the solver."""
