"""Compares a function on a GPU with the interpreter. The GPU is the stand-in, unless --hardware."""

import os
from unittest import mock

import devices
import numpy as np
import pytest
from helpers import assert_close, inputs_like, labelled

import croton as ct

ORDERS = ("forward", "reverse")
needs_device = pytest.mark.skipif("config.getoption('device') == 'cpu'", reason="needs --device")
on_stand_in = pytest.mark.skipif("config.getoption('hardware')", reason="needs the stand-ins")


def threads_in(order):
    return mock.patch.dict(os.environ, STAND_IN_ORDER=order)


def agrees(fn, *cases, static=True, rtol=None, atol=0.0, **options):
    """Compiles `fn` for the first tuple of arrays, and runs every tuple in both thread orders.

    `static` is one choice for all sizes, or a shape per input. Gives the GPU's function.
    """
    if isinstance(static, bool):
        inputs = inputs_like(cases[0], static)
    else:
        pairs = enumerate(zip(static, cases[0], strict=True))
        inputs = [ct.tensor(f"x{i}", shape, array.dtype) for i, (shape, array) in pairs]
    outputs = labelled(fn(*inputs))
    oracle = devices.function(inputs, list(outputs.values()), mode="interpret")
    subject = devices.function(inputs, list(outputs.values()), device="cuda", **options)
    for arrays in cases:
        wanted = oracle(*arrays)
        for order in ORDERS:
            with threads_in(order):
                results = devices.on_host(subject(*arrays))
            for key, got, want in zip(outputs, results, wanted, strict=True):
                label = f"{key} of {[np.shape(a) for a in arrays]}, threads in {order} order"
                assert_close(got, want, label, rtol, atol)
    return subject


def whole(rng, *shape, dtype=np.float32, bound=4):
    """Small integers, whose sums are exact in any order."""
    return rng.integers(-bound, bound + 1, shape).astype(dtype)
