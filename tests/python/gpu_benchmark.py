"""Times each workload beside PyTorch's eager mode, on one device, after comparing the results."""

import argparse
import statistics
import time
from types import SimpleNamespace

import numpy as np
import torch
from gpu_workloads import WORKLOADS
from torch.nn import functional

import croton as ct


def scan(step, carry, xs):
    rows = []
    for x in xs:
        carry, row = step(carry, x)
        rows.append(row)
    return carry, torch.stack(rows)


SAME_NAMES = "exp log_softmax mean relu reshape sigmoid softmax sqrt stack sum tanh"
TORCH = SimpleNamespace(
    **{name: getattr(torch, name) for name in SAME_NAMES.split()},
    conv=functional.conv2d,
    cross_entropy=lambda scores, labels: functional.cross_entropy(scores, labels, reduction="none"),
    max_pool=functional.max_pool2d,
    permute_dims=torch.permute,
    scan=scan,
)


def median_seconds(call, wait, seconds):
    """Of batches of calls that each end with one wait for the device."""

    def batch(count):
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    batch(3)
    count = max(1, int(seconds / 5 / batch(1)))
    return statistics.median(batch(count) for _ in range(5))


def compare(name, device, seconds):
    workload = WORKLOADS[name]
    arrays = workload.arrays()
    ours = [ct.Array(a, device=device) for a in arrays]
    theirs = [torch.tensor(a, device=device) for a in arrays]
    learned = [x.requires_grad_() for x in theirs[: workload.learned]]
    f = workload.function(device=device)

    def eager():
        results = workload.compute(TORCH, *theirs)
        return [results, *torch.autograd.grad(results, learned)] if learned else results

    for got, want in zip(f(*ours), eager(), strict=True):
        want = want.detach().cpu().numpy()
        np.testing.assert_allclose(np.asarray(got), want, atol=2e-3 * np.abs(want).max())
    wait = torch.cpu.synchronize if device == "cpu" else lambda: torch.cuda.synchronize(device)
    a, b = (median_seconds(call, wait, seconds) for call in (lambda: f(*ours), eager))
    print(f"{name:18}{a * 1e6:12.1f}{b * 1e6:12.1f}{b / a:8.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--seconds", type=float, default=1.0, help="per measurement")
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False  # As in Croton.
    print(f"{'':18}{'Croton µs':>12}{'PyTorch µs':>12}{'ratio':>8}")
    for name in options.only:
        compare(name, options.device, options.seconds)


if __name__ == "__main__":
    main()
