"""Training in several processes, which mpirun or srun starts. Without them there is one rank."""

from croton._distributed import *
