"""Readers of data files, and shuffled, prefetched batches."""

from croton._data import *
