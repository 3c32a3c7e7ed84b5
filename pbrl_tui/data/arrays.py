"""The types of array that pass between packages."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Array = NDArray[np.floating]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
