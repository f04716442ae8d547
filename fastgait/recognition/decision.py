"""When a `robust` distance is small enough to give a name.

The more people are enrolled, the more the matcher learns and the larger all its distances become, so
the limit follows the gallery's size. `python -m bench.calibrate` derives the constants.
"""

import numpy as np

CALIBRATED_SIZES = (1, 2, 3, 5, 10, 20, 35, 50)
_LIMITS = (0.036, 0.044, 0.066, 0.119, 0.220, 0.322, 0.395, 0.434)
_FALL_PER_TENFOLD = 0.85  # past the largest size, each added person is one more chance of a false match
_CLEAR_LEAD = 1.15


def naming_threshold(people: int) -> float:
    beyond = max(np.log10(people / CALIBRATED_SIZES[-1]), 0)
    return float(np.interp(np.log(people), np.log(CALIBRATED_SIZES), _LIMITS) * _FALL_PER_TENFOLD**beyond)


def too_close_to_call(best: float, second: float) -> bool:
    return second <= _CLEAR_LEAD * best
