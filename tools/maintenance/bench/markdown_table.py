"""Figures as the tables of docs/benchmarks.md."""

import math
import statistics
from collections.abc import Iterable, Sequence


def figure(value: float | None, digits: int = 3) -> str:
    """To about that many significant digits. Nothing, for a figure that was not measured."""
    if value is None:
        return ""
    decimals = digits - 1 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:,.{max(0, decimals)}f}"


def ratio(value: float | None) -> str:
    """In bold where Croton loses."""
    if value is None:
        return ""
    text = f"{value:.2f}" if value < 2 else figure(value, 2)
    return f"**{text}**" if round(value, 2) < 1 else text


def mean_ratio(values: Iterable[float | None]) -> str:
    known = [value for value in values if value is not None]
    return ratio(statistics.geometric_mean(known) if known else None)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    def print_row(cells: Sequence[str]) -> None:
        print("|" + "|".join(f" {cell} " if cell else " " for cell in cells) + "|", flush=True)

    print()
    print_row(columns)
    print("|---" * len(columns) + "|")
    for row in rows:
        print_row(row)
