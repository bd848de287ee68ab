"""PyTorch's programs on Croton: the back end of `torch.compile`, and `torch.export` programs."""

from croton.torch._backend import backend
from croton.torch._export import load

__all__ = ["backend", "load"]
