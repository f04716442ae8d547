"""BlazePose's landmark network, cut down to what a walker needs. It then takes about a third of the time.

- An upright person leaves the sides of the network's square empty, so it is shown the middle only.
- Most of its backbone is computed in 8-bit integers. Its first layers and its decoder would lose too much.
- The mask's last layers have too few channels for LiteRT's loops, and run in `kernels.mask_head`.
- Its heat maps and its landmarks in three dimensions are dropped.

The numbers of tensors are those of `pose_landmark_full.tflite`, whose checksum `store.models` holds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .graph import Graph
from .runtime import Floats

SIDE = 256  # of the square that the network was trained on
WIDTH = 192  # a multiple of 64. At 128 the network no longer knows a person.

LANDMARKS, PRESENCE, LOGITS = 337, 342, 297
MASK_FEATURES = 283  # at half size, with 8 channels
_DEPTHWISE, _POINTWISE = (284, 287, 291, 294), (285, 288, 292, 295)  # the residual blocks that follow them
_FIRST_OF_LANDMARK_HEAD = 299
_SKIP_CONNECTIONS = {208, 209, 218, 219, 228, 229, 253, 254}  # from the backbone to the decoder
_IN_INTEGERS = sorted({*range(207, 273), 299, 300} - _SKIP_CONNECTIONS)
# The tensors that no ReLU6 bounds, and how far each may stray from its levels for a plain grey picture. That
# is about three quarters of the farthest seen. More rounds more coarsely, and less clips more.
_REACHES = {
    206: 31, 212: 29, 215: 53, 216: 52, 222: 39, 225: 40, 226: 51, 232: 70,
    235: 32, 236: 62, 239: 32, 240: 64, 243: 18, 246: 24, 247: 31, 250: 82,
    251: 93, 257: 31, 260: 30, 261: 43, 264: 46, 265: 79, 268: 118, 269: 127,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class LeanModel:
    """`content` gives the landmarks, the presence score and the features that `kernels.MaskHead` takes."""

    content: NDArray[np.uint8]
    depthwise: Floats
    pointwise: Floats
    last: Floats


def made_lean(original: bytes) -> LeanModel:
    graph = Graph(original)

    def with_biases(output: int, is_depthwise: bool) -> Floats:
        weights, biases = graph.filters(output)
        rows = weights.reshape(9, -1).T if is_depthwise else weights.reshape(len(biases), -1)
        return np.column_stack([rows, biases])

    depthwise = np.array([with_biases(output, True) for output in _DEPTHWISE])
    pointwise = np.array([with_biases(output, False) for output in _POINTWISE])
    (last,) = with_biases(LOGITS, False)
    graph.keep_outputs([LANDMARKS, PRESENCE, MASK_FEATURES])
    graph.narrow(WIDTH, until=_FIRST_OF_LANDMARK_HEAD)
    # Most of those tensors' range is a constant in each channel, which would waste their 8 bits.
    grey = np.full((3, SIDE, WIDTH), 128, np.uint8)
    levels = graph.mean_levels(grey)
    graph.centre({index: levels[index] for index in _REACHES})
    ranges = {index: (-reach, reach) for index, reach in _REACHES.items()}
    graph.quantise(_IN_INTEGERS, ranges, graph.mean_levels(grey))
    return LeanModel(np.frombuffer(graph.content(), np.uint8), depthwise, pointwise, last)
