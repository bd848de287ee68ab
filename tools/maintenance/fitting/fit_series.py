#!/usr/bin/env python3
"""Fit the polynomials of the vector maths and write templates/series.c.in. Needs mpmath."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
GRID_POINTS = 600
EXCHANGES = 8
Curve = Callable[[mp.mpf], mp.mpf]
# The values of the basis functions, the target and the weight.
Point = tuple[list[mp.mpf], mp.mpf, mp.mpf]


@dataclass
class Series:
    """P(x) close to target(x); weight(x) turns P's error into the function's relative error."""

    name: str
    target: Curve
    weight: Curve
    # The interval and the number of coefficients.
    float32: tuple[float, float, int]
    float64: tuple[float, float, int]


def exp_tail(x: mp.mpf) -> mp.mpf:
    return (mp.expm1(x) - x) / x**2


def stirling_remainder(x: mp.mpf) -> mp.mpf:
    return mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


def of_root(curve: Curve) -> Curve:
    return lambda square: curve(mp.sqrt(square))


SERIES = [
    Series(
        "exp", exp_tail, lambda x: x**2 / mp.exp(x), (-0.3467, 0.3467, 4), (-0.3467, 0.3467, 10)
    ),
    Series(
        "expm1",
        exp_tail,
        lambda x: x**2 / abs(mp.expm1(x)),
        (-0.3467, 0.3467, 5),
        (-0.3467, 0.3467, 11),
    ),
    Series(
        "log",
        of_root(lambda s: (2 * mp.atanh(s) - 2 * s) / s**3),
        lambda z: z / 2,
        (0, 0.02944, 3),
        (0, 0.02944, 7),
    ),
    Series(
        "sin",
        of_root(lambda x: (mp.sin(x) - x) / x**3),
        of_root(lambda x: x**3 / mp.sin(x)),
        (0, 0.618, 3),
        (0, 0.618, 6),
    ),
    Series(
        "cos",
        of_root(lambda x: (mp.cos(x) - 1) / x**2),
        of_root(lambda x: x**2 / mp.cos(x)),
        (0, 0.618, 4),
        (0, 0.618, 7),
    ),
    Series(
        "erf",
        of_root(lambda x: mp.erf(x) / x - 1),
        of_root(lambda x: x / mp.erf(x)),
        (0, 1, 7),
        (0, 1, 12),
    ),
    Series(
        "log_erfc",
        lambda t: mp.log(mp.erfc(t + 1)),
        lambda t: mp.erfc(t + 1),
        (0, 3, 7),
        (0, 5, 19),
    ),
    Series(
        "pow",
        of_root(lambda s: (3 * mp.atanh(s) - 3 * s - s**3) / s**5),
        lambda z: z**2 / 3,
        (0, 0.02944, 3),
        (0, 0.02944, 7),
    ),
    Series(
        "exp2",
        lambda x: (2**x - 1) / x - 0.5,
        lambda x: abs(x) / 2**x,
        (-0.5, 0.5, 6),
        (-0.5, 0.5, 11),
    ),
    # Only a first guess, with a third of the digits.
    Series("cbrt", mp.cbrt, lambda x: 1 / mp.cbrt(x), (0.707, 1.415, 3), (0.707, 1.415, 7)),
    Series(
        "inverse_gamma",
        lambda t: (mp.rgamma(1 + t) - 1) / t,
        lambda t: abs(t) * mp.gamma(1 + t),
        (-0.5, 0.5, 8),
        (-0.5, 0.5, 16),
    ),
    Series(
        "stirling",
        of_root(lambda inverse: stirling_remainder(1 / inverse) / inverse),
        mp.sqrt,
        (0, 1 / 64, 2),
        (0, 1 / 64, 6),
    ),
]


def grid(low: float, high: float) -> list[mp.mpf]:
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    return [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]


def minimax(name: str, points: list[Point]) -> list[mp.mpf]:
    """Remez's exchange: the sum of the basis values that has the least greatest weighted error."""
    terms = len(points[0][0])
    chosen = [int((i + 0.4) * GRID_POINTS / (terms + 1)) for i in range(terms + 1)]
    for _ in range(EXCHANGES):
        rows = [[*points[i][0], (-1) ** n / points[i][2]] for n, i in enumerate(chosen)]
        solution = list(mp.lu_solve(rows, [points[i][1] for i in chosen]))[:terms]
        errors = [(mp.fdot(solution, basis) - y) * weight for basis, y, weight in points]
        runs = groupby(enumerate(errors), key=lambda pair: pair[1] > 0)
        chosen = [max(run, key=lambda pair: abs(pair[1]))[0] for _, run in runs]
        while len(chosen) > terms + 1:
            chosen = without_smallest(chosen, errors, terms + 1)
    print(f"{name}, {terms} terms: relative error {mp.nstr(max(map(abs, errors)), 2)}")
    return solution


def without_smallest(peaks: list[int], errors: list[mp.mpf], wanted: int) -> list[int]:
    """Drop a low end or a low neighbouring pair, so that the signs still alternate."""
    last = len(peaks) - 1
    cuts = [(0, 1), (last, last + 1)]
    if len(peaks) - wanted > 1:
        cuts += [(i, i + 2) for i in range(last)]
    start, stop = min(cuts, key=lambda cut: max(abs(errors[i]) for i in peaks[cut[0] : cut[1]]))
    return peaks[:start] + peaks[stop:]


def section(name: str, dtype: str, coefficients: list[mp.mpf]) -> str:
    """Horner's rule in x * x over pairs of terms, which halves the latency."""
    bits, digits = (24, 9) if dtype == "float32" else (53, 17)
    with mp.workprec(bits):
        terms = [f"{float(+value):.{digits - 1}e}" for value in coefficients]
    pairs = [" + x * ".join(terms[i : i + 2]) for i in range(0, len(terms), 2)]
    body = " + xx * (\n         ".join(pairs) + ")" * (len(pairs) - 1)
    square = "  $V xx = x * x;\n" if len(pairs) > 1 else ""
    return (
        f"\n//# {name}_series {dtype}\nCT_INLINE $V $self($V x) {{\n{square}  return {body};\n}}\n"
    )


def polynomial(series: Series, dtype: str) -> str:
    low, high, terms = getattr(series, dtype)
    points = [
        ([x**power for power in range(terms)], series.target(x), series.weight(x))
        for x in grid(low, high)
    ]
    return section(series.name, dtype, minimax(series.name, points))


def rational_tanh() -> str:
    """tanh(x) / x = (1 + z P(z)) / (1 + z Q(z)) with z = x * x, for float32.

    Multiplying through makes the fit linear; the last round's denominator corrects its weights.
    """
    terms = 4
    below = [mp.mpf(1) / 2, mp.mpf(1) / 40, mp.mpf(1) / 3000, mp.mpf(1) / 10**6]
    for _ in range(4):
        points = []
        for x in grid(0, 9):
            ratio, powers = mp.tanh(x) / x, [x ** (2 * i + 2) for i in range(terms)]
            weight = 1 / (ratio * (1 + mp.fdot(below, powers)))
            points.append(([*powers, *(-ratio * power for power in powers)], ratio - 1, weight))
        solution = minimax("tanh", points)
        above, below = solution[:terms], solution[terms:]
    return section("tanh_above", "float32", above) + section("tanh_below", "float32", below)


def main() -> None:
    sections = [polynomial(series, dtype) for series in SERIES for dtype in ("float32", "float64")]
    heading = "// Minimax polynomials. Written by fit_series.py: do not edit.\n"
    text = "".join([heading, *sections, rational_tanh()])
    (Path(__file__).parents[3] / "codegen/support/templates/series.c.in").write_text(
        text, encoding="utf-8"
    )


if __name__ == "__main__":
    main()
