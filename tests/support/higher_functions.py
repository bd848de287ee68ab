"""The higher transcendental functions' exact values, and the regions in which they are measured.

Run this file for the table in docs/special-functions.md.
"""

import sys
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
from helpers import MODES, inputs_like
from scipy import special

import croton as ct

LIMITS = {"maxterms": 10**6, "maxprec": 10**5}


def by_quadrature(log_density, x, width):
    """The integral from x on, in the direction of `width`, of a bell that is about so wide."""
    step = mp.sign(width) / (1 / abs(width) + abs(mp.diff(log_density, x)))
    top = log_density(x)
    ends = [x + k * step for k in (0, 4, 12, 30, 90)]
    area = mp.quad(lambda t: mp.exp(log_density(t) - top), ends, method="gauss-legendre")
    return abs(area) * mp.exp(top)


def gamma_tails(a, x):
    if a > 2e4:
        scale = mp.loggamma(a)
        width = mp.sqrt(a) * (1 if x > a else -1)
        tail = by_quadrature(lambda t: (a - 1) * mp.log(t) - t - scale, x, width)
    elif x > a:
        tail = mp.exp(a * mp.log(x) - x - mp.loggamma(a)) * mp.hyperu(1, a + 1, x, **LIMITS)
    else:
        tail = mp.exp(a * mp.log(x) - x - mp.loggamma(a + 1)) * mp.hyp1f1(1, a + 1, x, **LIMITS)
    return (1 - tail, tail) if x > a else (tail, 1 - tail)


def beta_tails(a, b, x):
    if x > (a + 1) / (a + b + 2):
        return beta_tails(b, a, mp.fsub(1, x, exact=True))[::-1]
    scale = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    if min(a, b) > 2e4:
        width = -mp.sqrt(a * b / (a + b) ** 3)
        tail = by_quadrature(
            lambda t: (a - 1) * mp.log(t) + (b - 1) * mp.log1p(-t) - scale, x, width
        )
    else:
        with mp.extradps(30):
            series = mp.hyp2f1(a + b, 1, a + 1, x, **LIMITS)
        tail = mp.exp(a * mp.log(x) + b * mp.log1p(-x) - scale) / a * series
    return tail, 1 - tail


def log_of(tails, side):
    return mp.log(tails[side]) if tails[side] < 0.5 else mp.log1p(-tails[1 - side])


def root_of(name):
    """By the secant method, from SciPy's root, in the logarithm or the logit of x."""

    def root(*given):
        *shapes, p = given
        start = mp.mpf(getattr(special, name + "inv")(*map(float, given)))
        if not 1e-300 < start < (1 - 1e-15 if "beta" in name else mp.inf):
            return mp.nan

        def point(w):
            return 1 / (1 + mp.exp(-w)) if "beta" in name else mp.exp(w)

        w = mp.log(start / (1 - start) if "beta" in name else start)
        error = lambda w: EXACT["log_" + name](*shapes, point(w)) - mp.log(p)  # noqa: E731
        return point(mp.findroot(error, (w, w + 1e-12), tol=1e-22, verify=False))

    return root


def ndtri_exp(x):
    start = mp.mpf(special.ndtri_exp(float(x)))
    if x > -0.5:
        return -ndtri_exp(mp.log(-mp.expm1(x)))
    if x < -1e20:
        return -mp.sqrt(-2 * x - mp.log(-4 * mp.pi * x))
    return mp.findroot(lambda z: mp.log(mp.ncdf(z)) / x - 1, (start, start * (1 + 1e-12)))


def owens_t(h, a):
    ends = sorted({0, a, *(t for t in (1 / h, 4 / h, 12 / h, 1, 10, 100) if t < a)})
    area = mp.quad(lambda t: mp.exp(-((h * t) ** 2) / 2) / (1 + t * t), ends)
    return area * mp.exp(-h * h / 2) / (2 * mp.pi)


def bessel(function):
    return lambda v, x: function(v, x, **LIMITS)


iv, jv, yv = map(bessel, (mp.besseli, mp.besselj, mp.bessely))
kv = mp.besselk
EXACT = {
    "gammainc": lambda *x: gamma_tails(*x)[0],
    "gammaincc": lambda *x: gamma_tails(*x)[1],
    "log_gammainc": lambda *x: log_of(gamma_tails(*x), 0),
    "log_gammaincc": lambda *x: log_of(gamma_tails(*x), 1),
    "betainc": lambda *x: beta_tails(*x)[0],
    "betaincc": lambda *x: beta_tails(*x)[1],
    "log_betainc": lambda *x: log_of(beta_tails(*x), 0),
    "log_betaincc": lambda *x: log_of(beta_tails(*x), 1),
    **{name + "inv": root_of(name) for name in ("gammainc", "gammaincc", "betainc", "betaincc")},
    "jv": jv,
    "yv": yv,
    "iv": iv,
    "ive": lambda v, x: iv(v, x) * mp.exp(-abs(x)),
    "log_iv": lambda v, x: mp.log(iv(v, x)),
    "kv": kv,
    "kve": lambda v, x: kv(v, x) * mp.exp(x),
    "log_kv": lambda v, x: mp.log(kv(v, x)),
    "j0": lambda x: jv(0, x),
    "j1": lambda x: jv(1, x),
    "i0": lambda x: iv(0, x),
    "i1": lambda x: iv(1, x),
    "i0e": lambda x: iv(0, x) * mp.exp(-abs(x)),
    "i1e": lambda x: iv(1, x) * mp.exp(-abs(x)),
    "ndtri_exp": ndtri_exp,
    "owens_t": owens_t,
    "hyp2f1": lambda *x: mp.re(mp.hyp2f1(*x, **LIMITS)),
}


class Draws:
    def __init__(self, count):
        self.rng, self.count = np.random.default_rng(0), count

    def even(self, low, high):
        return self.rng.uniform(low, high, self.count)

    def wide(self, low, high):
        """Of every magnitude."""
        return np.exp(self.even(np.log(low), np.log(high)))

    def gammas(self, low, high, deviations):
        a = self.wide(low, high)
        return a, a + np.sqrt(a) * self.even(-deviations, deviations)

    def betas(self, low, high, deviations):
        a, b = self.wide(low, high), self.wide(low, high)
        spread = np.sqrt(1 / a + 1 / b) * self.even(-deviations, deviations)
        return a, b, special.expit(np.log(a / b) + spread)

    def ends(self, least):
        """Near 0, or near 1."""
        return np.where(self.even(0, 1) < 0.5, self.wide(least, 1), 1 - self.wide(1e-15, 1))

    def turning(self, low, high):
        v = self.wide(low, high)
        return v, v * self.even(0.7, 1.5)


class Region(NamedTuple):
    names: str
    title: str
    draw: Callable
    #: The largest relative error that the tests accept.
    allowed: float


GAMMA, LOG_GAMMA = "gammainc gammaincc", "log_gammainc log_gammaincc"
BETA, LOG_BETA = "betainc betaincc", "log_betainc log_betaincc"
GAMMA_ROOTS, BETA_ROOTS = "gammaincinv gammainccinv", "betaincinv betainccinv"
MODIFIED = "iv ive kv kve"
REGIONS = [
    Region(GAMMA, "a, x in [0.01, 30]", lambda d: (d.wide(0.01, 30), d.wide(0.01, 30)), 1e-13),
    Region(GAMMA, "a in [30, 1e12], x within 5 deviations", lambda d: d.gammas(30, 1e12, 5), 1e-13),
    Region(GAMMA, "a, x in [1e-20, 1000]",
           lambda d: (d.wide(1e-20, 1e3), d.wide(1e-20, 1e3)), 1e-12),
    Region(LOG_GAMMA, "a in [1e-10, 1e4], x in [1e-30, 1e30]",
           lambda d: (d.wide(1e-10, 1e4), d.wide(1e-30, 1e30)), 1e-12),
    Region(LOG_GAMMA, "a in [1e5, 1e15], x within 100 deviations",
           lambda d: d.gammas(1e5, 1e15, 100), 1e-12),
    Region(BETA, "a, b in [0.01, 30]",
           lambda d: (d.wide(0.01, 30), d.wide(0.01, 30), d.even(0, 1)), 1e-13),
    Region(BETA, "a, b in [1, 1e4], x within 5 deviations", lambda d: d.betas(1, 1e4, 5), 1e-12),
    Region(BETA, "a, b in [3e4, 1e10], x within 5 deviations",
           lambda d: d.betas(3e4, 1e10, 5), 2e-10),
    Region(f"{BETA} {LOG_BETA}", "a, b in [1e-10, 1e4], x near 0 or 1",
           lambda d: (d.wide(1e-10, 1e4), d.wide(1e-10, 1e4), d.ends(1e-50)), 1e-12),
    Region(GAMMA_ROOTS, "a in [0.1, 1e4]", lambda d: (d.wide(0.1, 1e4), d.even(0, 1)), 1e-13),
    Region(GAMMA_ROOTS, "a in [0.001, 1e4], p from 1e-300 or near 1",
           lambda d: (d.wide(1e-3, 1e4), d.ends(1e-300)), 1e-12),
    Region(BETA_ROOTS, "a, b in [0.1, 1000]",
           lambda d: (d.wide(0.1, 1e3), d.wide(0.1, 1e3), d.even(0, 1)), 1e-13),
    Region(BETA_ROOTS, "a, b in [0.01, 1000], p from 1e-100 or near 1",
           lambda d: (d.wide(0.01, 1e3), d.wide(0.01, 1e3), d.ends(1e-100)), 1e-12),
    Region(MODIFIED, "v in [-10, 10], x in [0.01, 100]",
           lambda d: (d.even(-10, 10), d.wide(0.01, 100)), 1e-13),
    Region(MODIFIED, "v in [0.001, 1000], x in [1e-10, 1000]",
           lambda d: (d.wide(1e-3, 1e3), d.wide(1e-10, 1e3)), 1e-12),
    Region("log_iv log_kv", "v in [0.001, 1000], x in [1e-100, 1e100]",
           lambda d: (d.wide(1e-3, 1e3), d.wide(1e-100, 1e100)), 1e-13),
    Region("jv yv", "v in [-10, 10], x in [0.01, 100]",
           lambda d: (d.even(-10, 10), d.wide(0.01, 100)), 1e-13),
    Region("jv yv", "v in [0.001, 300], x in [1e-10, 1e15]",
           lambda d: (d.wide(1e-3, 300), d.wide(1e-10, 1e15)), 1e-12),
    Region("jv yv", "v in [10, 2000], x near v", lambda d: d.turning(10, 2000), 1e-12),
    Region("i0 i1 i0e i1e j0 j1", "x in [-30, 30]", lambda d: (d.even(-30, 30),), 4e-15),
    Region("i0 i1 i0e i1e j0 j1", "x in [1e-10, 1e15]", lambda d: (d.wide(1e-10, 1e15),), 4e-15),
    Region("ndtri_exp", "x in [-1000, 0]", lambda d: (-d.wide(1e-3, 1e3),), 4e-15),
    Region("ndtri_exp", "x in [-1e300, -1e-300]", lambda d: (-d.wide(1e-300, 1e300),), 4e-15),
    Region("owens_t", "h in [0.001, 5], a in [0.001, 1000]",
           lambda d: (d.wide(1e-3, 5), d.wide(1e-3, 1e3)), 1e-14),
    Region("owens_t", "h in [5, 37], a in [0.001, 1000]",
           lambda d: (d.even(5, 37), d.wide(1e-3, 1e3)), 1e-12),
    Region("hyp2f1", "a, b in [-5, 5], c in [0.1, 10], x in [-10, 1]",
           lambda d: (d.even(-5, 5), d.even(-5, 5), d.even(0.1, 10), 1 - d.wide(0.01, 11)), 1e-11),
    Region("hyp2f1", "whole a, b, c in [1, 8], 1 - x in [1e-15, 1e15]",
           lambda d: (*(d.even(1, 9) // 1 for _ in "abc"), 1 - d.wide(1e-15, 1e15)), 1e-12),
    Region("hyp2f1", "a, b, c in [-10, 10], x in [-10, 1]",
           lambda d: (*(d.even(-10, 10) for _ in "abc"), 1 - d.wide(0.01, 11)), 1e-7),
    Region("hyp2f1", "a, b in [-100, 100], c in [1, 100], x in [-10, 1]",
           lambda d: (d.even(-100, 100), d.even(-100, 100), d.even(1, 100),
                      1 - d.wide(0.01, 11)), 1e-9),
]  # fmt: skip


def scale_of(name, point, exact):
    """What an error is relative to. Near a function's zeros, that cannot be its value."""
    if name in ("jv", "yv", "j0", "j1"):
        v, x = point if len(point) == 2 else (int(name[1]), abs(point[0]))
        return mp.hypot(jv(v, x), yv(v, x)) if x > abs(v) else abs(exact)
    return max(abs(exact), 1) if name in ("log_iv", "log_kv") else abs(exact)


def compiled(fn, count, modes=MODES):
    """For `count` vectors of any length."""
    inputs = inputs_like([np.zeros(2)] * count, static=False)
    return [ct.function(inputs, fn(*inputs), mode=mode) for mode in modes]


@mp.workdps(45)
def errors_in(region, name, count):
    """The larger of each point's errors, interpreted and compiled, where the value is normal."""
    arrays = region.draw(Draws(count))
    results = [f(*arrays) for f in compiled(getattr(ct, name), len(arrays))]
    errors = {}
    for i, point in enumerate(zip(*(array.tolist() for array in arrays), strict=True)):
        exact = EXACT[name](*map(mp.mpf, point))
        if 1e-300 < abs(exact) < 1e300:
            scale = scale_of(name, point, exact)
            errors[point] = np.max([float(abs(float(got[i]) - exact) / scale) for got in results])
    return errors


if __name__ == "__main__":
    for each in REGIONS:
        found = [errors_in(each, name, int(sys.argv[1])).values() for name in each.names.split()]
        listed = ", ".join(f"`{name}`" for name in each.names.split())
        every = np.concatenate([list(errors) for errors in found])
        print(f"| {listed} | {each.title} | {np.median(every):.0e} | {every.max():.0e} |")
