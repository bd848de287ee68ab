"""Discrete Fourier transforms of any length, as in the Array API."""

from croton._fft import *
