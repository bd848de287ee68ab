"""Prints graph/core/special/coefficients.hpp: near-minimax rational fits. Needs mpmath.

Each fit is linearised least squares on the relative error, reweighted in Lawson's way.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import mpmath as mp

mp.mp.dps = 60
Real: TypeAlias = mp.mpf
ROUNDS = 10


@dataclass
class Target:
    name: str
    meaning: str
    function: Callable[[Real], Real]
    # The interval is [0, end]. Each pair gives float32's value, then float64's.
    end: tuple[float, float]
    degrees: tuple[tuple[int, int], tuple[int, int]]
    # Points crowd below this, for a long interval.
    knee: float = 1e9
    # Whether the function is 1 at 0, and the fit must be too.
    pinned: bool = False


def erfinv_centre(u: Real) -> Real:
    y = mp.sqrt(0.75 - u)
    return mp.erfinv(y) / y


def erfcinv_tail(u: Real) -> Real:
    return mp.findroot(lambda x: mp.log(mp.erfc(x)) + (u + 1.375) ** 2, u + 1)


def hankel(order: int, part: int) -> Callable[[Real], Real]:
    """Hankel's P, or x Q, as a function of 16 / x^2."""

    def function(u: Real) -> Real:
        x = 4 / mp.sqrt(u)
        wave = mp.sqrt(2 / (mp.pi * x)) * mp.expj(x - (2 * order + 1) * mp.pi / 4)
        ratio = mp.hankel1(order, x) / wave
        return x * ratio.imag if part else ratio.real

    return function


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)

TARGETS = [
    Target("kAtan", "(atan(t) - t) / t^3, of t^2",
           lambda s: (mp.atan(mp.sqrt(s)) / mp.sqrt(s) - 1) / s, (1, 1), ((3, 2), (6, 6))),
    Target("kSinPi", "sin(pi r) / (pi r), of r^2",
           lambda s: mp.sincpi(mp.sqrt(s)), (0.25, 0.25), ((4, 0), (8, 0)), pinned=True),
    Target("kErfcx", "erfcx(x)",
           lambda x: mp.exp(x * x) * mp.erfc(x), (1e4, 1e9), ((4, 5), (10, 11)), 3, True),
    Target("kErfinvCentre", "erfinv(y) / y, of 3/4 - y^2",
           erfinv_centre, (0.75, 0.75), ((4, 3), (8, 8))),
    Target("kErfcinvTail", "erfcinv(y), of sqrt(-log(y)) - 11/8",
           erfcinv_tail, (9, 26), ((4, 3), (11, 10)), 3),
    Target("kGammaln", "gammaln(1 + t) / (t (t - 1))",
           lambda t: mp.loggamma(1 + t) / (t * (t - 1)), (7, 7), ((4, 4), (9, 9)), 2),
    Target("kDigamma", "x digamma(x) / (x - its positive root)",
           lambda x: x * mp.digamma(x) / (x - DIGAMMA_ROOT), (8, 8), ((5, 4), (9, 9)), 2),
    *(Target(f"kHankel{'PQ'[part]}{order}",
             f"Hankel's {('P', 'x Q')[part]} of order {order}, of 16 / x^2",
             hankel(order, part), (1, 1), ((2, 2), (8, 8)), 0.2)
      for order in (0, 1) for part in (0, 1)),
]  # fmt: skip


def fit(target: Target, wide: bool) -> tuple[list[Real], list[Real], Real]:
    """The numerator and denominator, constant terms first, and the largest relative error."""
    top, bottom = target.degrees[wide]
    count = 4 * (top + bottom + 2)
    end, knee = Real(target.end[wide]), target.knee
    nodes = [end / (end + knee) * mp.sinpi(Real(i + 0.5) / count / 2) ** 2 for i in range(count)]
    xs = [knee * t / (1 - t) for t in nodes]
    ys = [target.function(x) for x in xs]
    first = int(target.pinned)
    weights = [Real(1)] * count
    scales = [(1 + x / knee) ** bottom for x in xs]
    results = []
    for done in range(ROUNDS):
        rows = []
        for x, y, weight, scale in zip(xs, ys, weights, scales, strict=True):
            row = [x**k for k in range(first, top + 1)] + [-y * x**k for k in range(1, bottom + 1)]
            rows.append([term * mp.sqrt(weight) / (y * scale) for term in [*row, y - first]])
        *columns, wanted = zip(*rows, strict=True)
        with mp.workdps(150):
            normal = [[mp.fdot(a, b) for b in columns] for a in columns]
            solution = list(mp.lu_solve(normal, [mp.fdot(a, wanted) for a in columns]))
        p = [Real(1)] * first + solution[: top + 1 - first]
        q = [Real(1), *solution[top + 1 - first :]]
        scales = [mp.polyval(q[::-1], x) for x in xs]
        errors = [
            abs(mp.polyval(p[::-1], x) / scale / y - 1)
            for x, y, scale in zip(xs, ys, scales, strict=True)
        ]
        results.append((p, q, max(errors)))
        if done >= 2:
            weights = [w * e / max(errors) for w, e in zip(weights, errors, strict=True)]
    return min(results, key=lambda result: result[2])


def spell(coefficients: list[Real], wide: bool) -> str:
    return "{" + ", ".join(f"{float(c):.{17 if wide else 9}g}" for c in coefficients) + "}"


def main() -> None:
    print("#pragma once\n\n// Written by fit_rationals.py, then formatted.\n")
    print('#include "special/approximation.hpp"\n\nnamespace croton::special {\n')
    for target in TARGETS:
        fits = {wide: fit(target, wide) for wide in (False, True)}
        errors = " and ".join(f"{float(error):.0e}" for _, _, error in fits.values())
        print(f"/// {target.meaning}. Relative errors {errors}.")
        print(f"inline constexpr Fit {target.name}{{")
        for wide, (p, q, _) in fits.items():
            print(f"{{{spell(p, wide)}, {spell(q, wide)}}},")
        print("};\n")
    print("}  // namespace croton::special")


if __name__ == "__main__":
    main()
