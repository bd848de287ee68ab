"""Sparse matrices whose pattern is fixed when the graph is built, and whose values are a tensor."""

from croton._sparse import *
