"""Models in the TFLite format, as functions and from them."""

from croton._tflite import load as load
from croton._tflite import save as save
from croton._tflite import scales as scales
