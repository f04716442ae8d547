"""Which way is up, by the network, which seldom sees a person who is not upright."""

import numpy as np

from .detection import confirmed, square_around
from .pose import Landmarker
from .upright import Poll, largest_blob
from .working_frame import WorkingFrame

_UPRIGHT, _UPSIDE_DOWN = 0, 2  # quarter turns


class PosePoll(Poll):
    """Votes by showing the network whatever stands out, turned."""

    def __init__(self, landmarker: Landmarker) -> None:
        super().__init__()
        self._landmarker = landmarker

    def see(self, working: WorkingFrame) -> None:
        if not self.is_due(working.time) or working.shot.moving or not largest_blob(working.matte):
            return
        if not working.figures:
            self.vote(working.time, [turns for turns in range(4) if self._sees_person(working, turns)])
        # It does sometimes take feet for a head, so those it follows must fail the other way up.
        elif self._sees_person(working, _UPSIDE_DOWN):
            self.vote(working.time, [_UPSIDE_DOWN])
        else:
            self.vote(working.time, [_UPRIGHT])

    def _sees_person(self, working: WorkingFrame, turns: int) -> bool:
        blob = largest_blob(np.ascontiguousarray(np.rot90(working.matte, turns)))
        if blob is None or blob.crop.shape[1] > blob.height:
            return False
        turned = np.rot90(working.rgb, turns, (1, 2))
        return confirmed(self._landmarker, turned, square_around(blob, working)) is not None
