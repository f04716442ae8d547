"""Which way is up, by the network, which seldom sees a person who is not upright."""

import numpy as np

from .detection import confirmed, square_around
from .moment import Moment
from .pose import Landmarker
from .upright import Poll, largest_blob

_UPRIGHT, _UPSIDE_DOWN = 0, 2  # quarter turns


class PosePoll(Poll):
    """Votes by showing the network whatever stands out, turned."""

    def __init__(self, landmarker: Landmarker) -> None:
        super().__init__()
        self._landmarker = landmarker

    def see(self, moment: Moment) -> None:
        if not self.is_due(moment.time) or moment.shot.moving or not largest_blob(moment.matte):
            return
        if not moment.figures:
            self.vote(moment.time, [turns for turns in range(4) if self._sees_person(moment, turns)])
        # It does sometimes take feet for a head, so those it follows must fail the other way up.
        elif self._sees_person(moment, _UPSIDE_DOWN):
            self.vote(moment.time, [_UPSIDE_DOWN])
        else:
            self.vote(moment.time, [_UPRIGHT])

    def _sees_person(self, moment: Moment, turns: int) -> bool:
        blob = largest_blob(np.ascontiguousarray(np.rot90(moment.matte, turns)))
        if blob is None or blob.crop.shape[1] > blob.height:
            return False
        turned = np.rot90(moment.rgb, turns, (1, 2))
        return confirmed(self._landmarker, turned, square_around(blob, moment)) is not None
