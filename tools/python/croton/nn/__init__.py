"""Layers, losses and checkpoints. Names and layouts of parameters are PyTorch's."""

from croton.nn import init as init
from croton.nn._checkpoints import *
from croton.nn._layers import *
from croton.nn._losses import *
from croton.nn._module import *
from croton.nn._normalization import *
from croton.nn._sequences import *
