"""Models in the ONNX format, as functions and from them."""

from croton._onnx import load as load
from croton._onnx import save as save
from croton.onnx import backend as backend
