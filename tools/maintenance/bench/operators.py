"""Times single products, convolutions, attention, factorisations and spectra beside PyTorch.

Every operand is an input, so nothing is packed beforehand. PyTorch gets its better layout.
"""

import argparse
import importlib
from collections.abc import Callable, Iterator
from functools import partial

from contest import COLUMNS, Contest, checked_error, contest_with
from markdown_table import mean_ratio, print_table
from operator_cases import GROUPS, Case, Convolution, Factorisation, Spectrum
from racing import Call

import croton as ct

CHANNELS_LAST = "PyTorch with channels last"
LOADERS = dict.fromkeys(["PyTorch", CHANNELS_LAST], partial(importlib.import_module, "torch"))


def set_up_croton(case: Case) -> Callable[[], Call]:
    arrays = case.arrays()

    def build() -> Call:
        inputs = [ct.tensor(f"x{i}", a.shape, a.dtype) for i, a in enumerate(arrays)]
        return partial(ct.function(inputs, case.in_croton(*inputs)), *arrays)

    return build


def set_up_torch(case: Case, channels_last: bool = False) -> Callable[[], Call]:
    import torch

    layout = torch.channels_last if channels_last else torch.contiguous_format
    inputs = [torch.from_numpy(a).contiguous(memory_format=layout) for a in case.arrays()]
    if isinstance(case, Spectrum):
        inputs = case.for_torch(torch, *inputs)
    return lambda: partial(case.in_torch, torch, *inputs)


def rows(cases: list[Case], contest: Contest) -> Iterator[list[str]]:
    ratios = []
    for case in cases:
        peers = {"PyTorch": partial(set_up_torch, case)}
        if isinstance(case, Convolution):
            peers[CHANNELS_LAST] = partial(set_up_torch, case, channels_last=True)
        outcome = contest(case.title(), partial(set_up_croton, case), peers)
        results, expected = outcome.results, outcome.expected
        if isinstance(case, Factorisation):  # The signs of factors are free.
            results, expected = [abs(x) for x in results], [abs(x) for x in expected]
        checked_error(case.title(), results, expected)
        ratios.append(outcome.call_ratio())
        yield [case.title(), *outcome.cells()]
    yield ["Geometric mean", "", mean_ratio(ratios), "", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"among {', '.join(GROUPS)} (default: all)")
    parser.add_argument("--seconds", type=float, default=1, help="of calls, for each system")
    options = parser.parse_args()
    if unknown := [group for group in options.groups if group not in GROUPS]:
        parser.error(f"there is no group {unknown[0]}; choose among {', '.join(GROUPS)}")
    with contest_with(LOADERS, options.seconds) as contest:
        for group in options.groups or GROUPS:
            print_table([group.capitalize(), *COLUMNS], rows(GROUPS[group], contest))


if __name__ == "__main__":
    main()
