"""Derive the polynomials of lcpa_ext/bounds/polynomials.pxi, and print each with its largest excess.

The entropy at a share t up to 1/2 is t * (-log t + g(t)), with g(t) = -(1 - t) log(1 - t) / t. A float holds
t as m * 2**e with m from 1 to 2, so that leaves two smooth functions: -log m, and g. Each is interpolated at
Chebyshev points, which comes within a small factor of the least possible error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


class Approximation(NamedTuple):
    name: str
    function: Callable[[Doubles], Doubles]
    interval: tuple[float, float]
    degree: int

    def coefficients(self) -> Doubles:
        """The constant first."""
        return Chebyshev.interpolate(self.function, self.degree, self.interval).convert(kind=Polynomial).coef

    def error(self) -> float:
        """The most by which the polynomial exceeds the function, on a fine grid. Falling short is safe."""
        x = np.linspace(*self.interval, 100_001) + 1e-300
        return float((Polynomial(self.coefficients())(x) - self.function(x)).max())


def g(t: Doubles) -> Doubles:
    return -(1 - t) * np.log1p(-t) / t


# By the function in polynomials.pxi that adds the two.
IN_USE = {
    "entropy_from_below": [
        Approximation("-log m", lambda m: -np.log(m), (1, 2), 3),
        Approximation("g(t)", g, (0, 0.5), 3),
    ],
    "unit_entropy": [
        Approximation("-log(1.5 + u)", lambda u: -np.log(1.5 + u), (-0.5, 0.5), 7),
        Approximation("g(t)", g, (0, 0.5), 6),
    ],
}

if __name__ == "__main__":
    for kernel, parts in IN_USE.items():
        print(f"{kernel}: take off more than {sum(part.error() for part in parts):.3g}")
        for part in parts:
            terms = ", ".join(f"{value:.9g}" for value in part.coefficients())
            print(f"  {part.name}, over by at most {part.error():.3g}: {terms}")
