"""Times each workload beside PyTorch's eager mode, on one device, after comparing the results."""

import argparse

import numpy as np
import systems
import torch
from measuring import median_seconds
from workloads import WORKLOADS

import croton as ct


def compare(name, device, seconds):
    workload = WORKLOADS[name]
    arrays = workload.arrays()
    ours = [ct.Array(a, device=device) for a in arrays]
    f = workload.function(arrays, device=device)
    eager = systems.torch(workload, arrays, device=device)
    for got, want in zip(f(*ours), eager(), strict=True):
        want = want.detach().cpu().numpy()
        # Not per element: rounding may put an input of relu or max_pool on the other side of a tie.
        error = np.linalg.norm(np.asarray(got) - want) / np.linalg.norm(want)
        assert error < 1e-2, f"{name}: the results differ from PyTorch's by {error:.1%}"
    wait = torch.cpu.synchronize if device == "cpu" else lambda: torch.cuda.synchronize(device)
    a, b = (median_seconds(call, seconds, wait) for call in (lambda: f(*ours), eager))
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
