"""Times every public array function beside NumPy or SciPy, and checks its results.

Each function is compiled alone, for static sizes. Where NumPy returns a view, its time includes a
contiguous copy, because that is what a compiled function returns.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import cache, partial
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np
from environment import fair_environment
from function_cases import KINDS, NOT_TIMED, Case
from function_operands import SIDES, Array, operand
from markdown_table import figure, mean_ratio, print_table, ratio
from measuring import turn_seconds, wait_until_idle

import croton as ct

MODULES = {"": ct, "fft.": ct.fft, "linalg.": ct.linalg, "nn.": ct.nn, "random.": ct.random}
#: Of the largest element of a result. Rounding adds up over the million terms of a running total.
TOLERANCES = {"float32": 1e-3, "float64": 1e-9}
#: No function should be more than so many times as slow as its peer, at the large size.
MOST_SLOWDOWN = 1.5
TURNS = 2

cached_operand = cache(operand)


class Timing(NamedTuple):
    croton: float
    peer: float
    peer_copies: bool

    def ratio(self) -> float:
        return self.peer / self.croton


def unaccounted() -> list[str]:
    """The public functions that have neither a row nor a reason, under any of their names."""
    names = {case.name() for cases in KINDS.values() for case in cases} - {"x[mask]"}
    names |= {name for listed in NOT_TIMED.values() for name in listed.split()}
    known = [attrgetter(name)(ct) for name in names]
    return [
        prefix + name
        for prefix, module in MODULES.items()
        for name, value in vars(module).items()
        if callable(value) and not isinstance(value, type) and not name.startswith("_")
        if value not in known
    ]


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def check(case: Case, results: list[Array], expected: list[Array], dtype: str) -> None:
    for result, wanted in zip(results, expected, strict=True):
        if np.shape(result) != np.shape(wanted):
            raise AssertionError(f"the shape is {np.shape(result)}, not {np.shape(wanted)}")
        if case.is_random:
            error = 6 * np.std(wanted) * (2 / np.size(wanted)) ** 0.5
            moments = [[np.mean(x), np.std(x)] for x in (result, wanted)]
            np.testing.assert_allclose(moments[0], moments[1], rtol=0, atol=error)
        elif np.asarray(wanted).dtype.kind in "fc":
            error = TOLERANCES[dtype] * np.nanmax(np.abs(wanted), initial=0)
            if not np.abs(result - wanted).max(initial=0) <= error:
                np.testing.assert_allclose(result, wanted, rtol=0, atol=error)
        else:
            np.testing.assert_array_equal(result, wanted)


def checked_calls(
    case: Case, size: str, dtype: str, mode: Literal["compile", "interpret"] = "compile"
) -> tuple[Callable[[], Any], Callable[[], Any], bool]:
    """Croton's call and the peer's, which agree, and whether the peer's has to copy a view."""
    arrays = [cached_operand(name, i, SIDES[size], dtype) for i, name in enumerate(case.operands)]
    inputs = [ct.tensor(f"x{i}", x.shape, x.dtype) for i, x in enumerate(arrays)]
    outputs = as_list(case.in_croton(*inputs))
    in_croton = partial(ct.function(inputs, outputs, mode=mode), *arrays)
    in_peer = partial(case.in_peer, *arrays)

    results, expected = in_croton(), as_list(in_peer())
    is_view = any(np.may_share_memory(x, y) for x in arrays for y in expected)
    if case.canonical:
        results, expected = case.canonical(results, *arrays), case.canonical(expected, *arrays)
    check(case, results, expected, dtype)
    if is_view:
        return in_croton, lambda: [view.copy() for view in as_list(in_peer())], True
    return in_croton, in_peer, False


def timing(case: Case, size: str, dtype: str, seconds: float) -> Timing:
    in_croton, in_peer, peer_copies = checked_calls(case, size, dtype)

    if size == "small":  # Such calls start few threads, so one wait serves all the turns.
        wait_until_idle()

    def turn(call: Callable[[], Any]) -> float:
        if size == "small":
            return turn_seconds(call, seconds / TURNS / 10)
        wait_until_idle()
        return turn_seconds(call, seconds / TURNS)

    croton, peer = np.min([(turn(in_croton), turn(in_peer)) for _ in range(TURNS)], axis=0)
    return Timing(croton, peer, peer_copies)


def chosen_cases(patterns: list[str]) -> dict[str, list[Case]]:
    def is_chosen(kind: str, case: Case) -> bool:
        names = kind, case.name(), case.title
        return any(name == each or fnmatchcase(name, each) for name in names for each in patterns)

    chosen = {kind: [case for case in KINDS[kind] if is_chosen(kind, case)] for kind in KINDS}
    return {kind: cases for kind, cases in chosen.items() if cases}


def report(chosen: dict[str, list[Case]], sizes: list[str], dtype: str, seconds: float) -> bool:
    """Prints a table for each kind and a summary. Gives whether all results were right."""
    ratios: dict[str, dict[str, list[float]]] = {kind: {} for kind in chosen}
    wrong = []

    def rows(kind: str) -> Iterator[list[str]]:
        for case in chosen[kind]:
            try:
                timings = [timing(case, size, dtype, seconds) for size in sizes]
            except AssertionError as error:
                wrong.append(f"{case.title} is wrong in {dtype}: {error}")
                continue
            ratios[kind][case.title] = [each.ratio() for each in timings]
            cells = [(figure(each.croton * 1e6), ratio(each.ratio())) for each in timings]
            title = case.title + (" (beside a copy)" if timings[-1].peer_copies else "")
            yield [title, *(cell for pair in cells for cell in pair)]

    def summary(kind: str) -> list[str]:
        table = ratios[kind]
        slowest = min(table, key=lambda title: table[title][-1])
        means = [mean_ratio(column) for column in zip(*table.values(), strict=True)]
        return [kind, str(len(table)), *means, slowest, ratio(table[slowest][-1])]

    columns = [title for size in sizes for title in (f"{size.capitalize()} µs", "Ratio")]
    for kind in chosen:
        print_table([f"{kind.capitalize()}, {dtype}", *columns], rows(kind))
    means = [f"Mean, {size}" for size in sizes]
    summaries = [summary(kind) for kind in chosen if ratios[kind]]
    print_table([f"Kind, {dtype}", "Rows", *means, "Slowest", "Ratio"], summaries)
    slow = [
        f"{title} ({row[-1]:.2f})"
        for table in ratios.values()
        for title, row in table.items()
        if row[-1] < 1 / MOST_SLOWDOWN
    ]
    print(f"\nOver {MOST_SLOWDOWN} times as slow when {sizes[-1]}: {'; '.join(slow) or 'none'}")
    print(*wrong, sep="\n", file=sys.stderr)
    return not wrong


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=["*"],
        help=f"functions, patterns such as 'log*', or kinds: {', '.join(KINDS)} (default: all)",
    )
    parser.add_argument("--dtypes", nargs="+", choices=TOLERANCES, default=list(TOLERANCES))
    parser.add_argument("--sizes", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--seconds", type=float, default=0.02, help="of large calls, for each side")
    options = parser.parse_args()
    if missing := unaccounted():
        sys.exit(f"function_cases.py has neither a row nor a reason for: {', '.join(missing)}")
    if unknown := [name for name in options.names if not chosen_cases([name])]:
        parser.error(f"no row is named {unknown[0]}")
    if fair_environment() != dict(os.environ):  # malloc and OpenBLAS read theirs at the start.
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], fair_environment())
    chosen = chosen_cases(options.names)
    are_right = [report(chosen, options.sizes, dtype, options.seconds) for dtype in options.dtypes]
    sys.exit(0 if all(are_right) else 1)


if __name__ == "__main__":
    main()
