"""First values for weights. Each function here gives another, from a shape to a float32 array.

Random ones draw from the global stream. Weights are taken as [outputs, inputs, taps...].
"""

from croton.nn._init import *
