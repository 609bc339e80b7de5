"""The kernels' part, in NumPy, for a loss that the user gives as a function. The MIP drivers do the rest.

Bounds rest on `tangents`, `row_test`, `lattice`, `boxes`, `mixtures`, `relaxing` and `searcher`. The other
modules only steer.
"""
