"""When a `robust` distance is small enough to give a name.

The more people are enrolled, the more the matcher learns and the larger all its distances become, so
the limit follows the gallery's size. `python -m bench.calibrate` derives the constants.
"""

import numpy as np

_PEOPLE = (1, 2, 3, 5, 10, 20, 50)
_LIMITS = (0.045, 0.09, 0.11, 0.15, 0.2, 0.25, 0.28)
_FALL_PER_TENFOLD = 0.85  # past the largest size, each added person is one more chance of a false match
_CLEAR_LEAD = 1.15


def naming_threshold(people: int) -> float:
    beyond = max(np.log10(people / _PEOPLE[-1]), 0)
    return float(np.interp(np.log(people), np.log(_PEOPLE), _LIMITS) * _FALL_PER_TENFOLD**beyond)


def too_close_to_call(best: float, second: float) -> bool:
    return second <= _CLEAR_LEAD * best
