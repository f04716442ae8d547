"""MediaPipe's own pose pipeline with segmentation: python bench/peer_pose.py CLIP OUT.npz

It needs an environment of its own, with mediapipe==0.10.21 and av. Masks are saved at a quarter size.
"""

import sys

import av
import numpy as np
from mediapipe.python.solutions.pose import Pose

masks = []
with av.open(sys.argv[1]) as container, Pose(model_complexity=1, enable_segmentation=True) as pose:
    container.streams.video[0].codec_context.thread_type = "AUTO"
    for frame in container.decode(video=0):
        found = pose.process(frame.to_ndarray(format="rgb24")).segmentation_mask
        empty = np.zeros((frame.height // 4, frame.width // 4), bool)
        masks.append(empty if found is None else found[2::4, 2::4] > 0.5)
np.savez(sys.argv[2], masks=np.packbits(masks, axis=2))
