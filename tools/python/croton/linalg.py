"""Linear algebra on the last two axes. The axes before them are a batch, and broadcast.

Where no answer exists, as for a singular or indefinite matrix, the result is NaN.
"""

from croton._linalg import *
from croton._manipulation import matrix_transpose as matrix_transpose
from croton._products import cross as cross
from croton._products import matmul as matmul
from croton._products import outer as outer
from croton._products import tensordot as tensordot
from croton._products import vecdot as vecdot
