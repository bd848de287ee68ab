"""Training in several processes, which Open MPI's mpirun starts. Without it there is one rank."""

from croton._distributed import *
