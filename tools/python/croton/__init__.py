"""Croton: define a graph of tensors, differentiate it, and compile it to a function or plain C."""

import math as _math
import sys as _sys

from croton import _core, _dtypes, _methods
from croton import cache as cache
from croton import cudnn as cudnn
from croton import data as data
from croton import distributed as distributed
from croton import fft as fft
from croton import linalg as linalg
from croton import nn as nn
from croton import onnx as onnx
from croton import random as random
from croton import solvers as solvers
from croton import sparse as sparse
from croton import tflite as tflite
from croton._activations import *
from croton._arrays import *
from croton._control_flow import *
from croton._convolution import *
from croton._creation import *
from croton._debugging import *
from croton._drawing import *
from croton._dtypes import *
from croton._elementary import *
from croton._elementwise import *
from croton._errors import *
from croton._function import *
from croton._indexing import *
from croton._inputs import *
from croton._inspection import __array_namespace_info__ as __array_namespace_info__
from croton._linalg import norm as norm
from croton._manipulation import *
from croton._moments import *
from croton._numerical import *
from croton._operation import *
from croton._ordering import *
from croton._padding import *
from croton._pooling import *
from croton._products import *
from croton._quantization import *
from croton._quantizer import *
from croton._reductions import *
from croton._resampling import *
from croton._rounding import *
from croton._signals import *
from croton._size import *
from croton._tensor import *
from croton._transforms import *
from croton._type_info import *

__version__: str = _core.version
__array_api_version__ = "2024.12"

bool = bool_ = _dtypes.DTYPES["bool"]
e, inf, nan, pi = _math.e, _math.inf, _math.nan, _math.pi
newaxis = None

_methods.attach()

# Most users get CUDA's libraries from pip, which puts them where no loader looks.
_core.set_nvidia_folders([f"{_folder or '.'}/nvidia" for _folder in _sys.path])

# Tracebacks and pickles name classes and functions by where users find them.
for _public in list(globals().values()):
    if isinstance(_public, type | type(_methods.attach)):
        _public.__module__ = __name__
random.Stream.__module__ = random.__name__
sparse.Matrix.__module__ = sparse.__name__
data.Loader.__module__ = data.Table.__module__ = data.__name__
