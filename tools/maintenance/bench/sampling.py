"""Times PyMC's models under nutpie, compiled by Croton and by nutpie's own Numba back end.

Both begin with empty caches. A gradient's time is that of a whole chain over its number of steps,
so it includes the sampler's own work.
"""

import argparse
import os
import sys
import tempfile
import time
from typing import Any

import numpy as np
from markdown_table import figure, mean_ratio, print_table, ratio


def seconds_per_gradient(compiled: Any) -> float:
    import nutpie

    options = {"chains": 1, "maxdepth": 7, "seed": 1, "save_warmup": True, "progress_bar": False}
    start = time.perf_counter()
    trace = nutpie.sample(compiled, tune=300, draws=300, **options)
    seconds = time.perf_counter() - start
    return seconds / sum(
        int(trace[f"{part}sample_stats"].n_steps.sum()) for part in ("", "warmup_")
    )


def check_gradient(name: str, model: Any) -> None:
    """Against PyTensor's Python code."""
    import croton.pymc

    point = {key: x + 0.1 for key, x in model.initial_point(0).items()}
    found = croton.pymc.density(model)(np.hstack([point[x.name].ravel() for x in model.value_vars]))
    expected = model.compile_dlogp(mode="FAST_COMPILE")(point)
    np.testing.assert_allclose(found["gradient"], expected, rtol=1e-7, atol=1e-8, err_msg=name)


def measure(name: str) -> list[float]:
    """The seconds of Croton's compilation and of the peer's, and then those of their gradients."""
    import nutpie
    import pymc as pm
    from sampling_models import MODELS

    import croton.pymc

    with pm.Model() as model:
        MODELS[name](np.random.default_rng(0))
    compiled, compiling = [], []
    for compile_model in croton.pymc.compile, nutpie.compile_pymc_model:
        start = time.perf_counter()
        compiled.append(compile_model(model))
        compiling.append(time.perf_counter() - start)

    check_gradient(name, model)
    rounds = [[seconds_per_gradient(each) for each in compiled] for _ in range(3)]
    seconds = [*compiling, *np.min(rounds, axis=0)]
    print(name, *map(figure, seconds), file=sys.stderr)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", metavar="MODEL")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CROTON_CACHE_DIR"] = f"{folder}/croton"
        os.environ["PYTENSOR_FLAGS"] = f"base_compiledir={folder}/pytensor,cxx="
        from sampling_models import MODELS

        measured = {name: measure(name) for name in options.only or MODELS}
    rows = [
        [name, figure(ours, 2), ratio(theirs / ours), figure(call * 1e6), ratio(peer_call / call)]
        for name, (ours, theirs, call, peer_call) in measured.items()
    ]
    means = [mean_ratio(row[i + 1] / row[i] for row in measured.values()) for i in (0, 2)]
    rows.append(["Geometric mean", "", means[0], "", means[1]])
    print_table(["Model", "Compile s", "Ratio", "Gradient µs", "Ratio"], rows)


if __name__ == "__main__":
    main()
