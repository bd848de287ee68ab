"""Solvers, which build the updates of a training step, with schedules and clipping."""

from croton._solvers import *
