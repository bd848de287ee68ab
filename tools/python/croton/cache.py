"""The folder where compiled functions are kept between runs."""

from croton._cache import *
