"""The forms of croton.linalg's routines that serve large matrices."""

import numpy as np
import pytest
import scipy.linalg
from test_linalg import assert_near, assert_orthonormal, for_any_size, hard_matrices

import croton as ct
from croton import linalg
