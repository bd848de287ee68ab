"""ONNX's backend interface, which `onnx.backend.test.BackendTest` takes this module for."""

from croton.onnx._backend import *
