"""Random tensors. The functions here draw from the global stream."""

from croton._random import *
