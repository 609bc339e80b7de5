"""The kernels' part, in NumPy, for a loss that the user gives as a function. The MIP drivers do the rest.

`tangents`, `lattice`, `boxes`, `mixtures`, `relaxing` and `searcher` prove bounds. The others only steer.
"""
