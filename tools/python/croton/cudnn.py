"""What each version of cuDNN defines and supports. None of it needs CUDA."""

from croton._cudnn import *
