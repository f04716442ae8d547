"""Edit a convolutional network that is stored as a TensorFlow Lite model.

Tensors are known by their indices in the file. Pictures and feature maps are (1, H, W, channels).
"""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .runtime import Floats, Network, litert

Range = tuple[float, float]  # the least and the greatest value that a tensor takes
_FAINTEST_FILTER = 1e-4  # a filter of zeros still needs a scale


class Graph:
    """For a file that holds its weights at half precision, as MediaPipe's do."""

    def __init__(self, content: bytes) -> None:
        self._schema: Any = litert("schema_py_generated")
        self._kinds, self._types = self._schema.BuiltinOperator, self._schema.TensorType
        self._model = self._schema.ModelT.InitFromPackedBuf(content, 0)
        self._graph = self._model.subgraphs[0]
        self._tensors = self._graph.tensors
        self._weights: dict[int, Floats] = {}
        self._layers = []
        for layer in self._graph.operators:
            layer.inputs, layer.outputs = layer.inputs.tolist(), layer.outputs.tolist()
            if self._kind(layer) == self._kinds.DEQUANTIZE:
                stored = self._tensors[layer.inputs[0]]
                buffer = self._model.buffers[stored.buffer]
                self._weights[layer.outputs[0]] = (
                    buffer.data.view("<f2").astype(np.float32).reshape(stored.shape)
                )
                buffer.data = None
            else:
                self._layers.append(layer)

    def filters(self, output: int) -> tuple[Floats, Floats]:
        """The weights and the biases of the convolution that makes this tensor."""
        _, weights, biases = self._maker(output).inputs
        return self._weights[weights], self._weights[biases]

    def mean_levels(self, picture: NDArray[np.uint8]) -> dict[int, Floats]:
        """The mean of each channel of each tensor, for a (3, H, W) picture."""
        made = [layer.outputs[0] for layer in self._layers]
        probe = deepcopy(self, {id(self._schema): self._schema})
        probe.keep_outputs(made)
        maps = Network(probe.content())(picture)
        return {
            index: values.reshape(-1, values.shape[-1]).mean(axis=0, dtype=np.float64).astype(np.float32)
            for index, values in zip(made, maps, strict=True)
        }

    def keep_outputs(self, outputs: Sequence[int]) -> None:
        """Drop every layer that these do not need."""
        needed, kept = set(outputs), []
        for layer in reversed(self._layers):
            if layer.outputs[0] in needed:
                kept.append(layer)
                needed.update(layer.inputs)
        self._layers, self._graph.outputs = kept[::-1], list(outputs)

    def centre(self, levels: Mapping[int, Floats]) -> None:
        """Subtract a level from each channel of these tensors, without changing what the network computes.

        Each is made by a convolution with no activation, or is the sum of two such, and so is its level.
        """
        layers = []
        for layer in self._layers:
            kind, source, (output,) = self._kind(layer), layer.inputs[0], layer.outputs
            if source in levels and kind == self._kinds.CONV_2D:
                weights, biases = self.filters(output)
                biases += weights[:, 0, 0] @ levels[source]
            elif source in levels and kind != self._kinds.ADD:
                # A filter that reaches past the edge pads with zeros, so it needs the levels back.
                layer.inputs[0] = self._like(source, self._types.FLOAT32)
                addends = [source, self._constant(levels[source], np.float32)]
                layers.append(self._layer(self._kinds.ADD, addends, layer.inputs[0]))
            if output in levels and kind == self._kinds.CONV_2D:
                self.filters(output)[1][:] -= levels[output]
            layers.append(layer)
        self._layers = layers

    def narrow(self, width: int, until: int) -> None:
        """Take a picture of this width, from the middle of the one that the network was trained on.

        Convolutions work at any width, but a dense layer does not. So the layer that makes `until`, and those
        after it, get their old width back: the outermost columns are repeated.
        """
        picture = self._tensors[self._graph.inputs[0]]
        old_width, place = int(picture.shape[2]), self._layers.index(self._maker(until))
        lost = {}  # the columns that each tensor loses
        lost[int(self._graph.inputs[0])] = old_width - width
        for layer in self._layers[:place]:
            (output,) = layer.outputs
            if self._kind(layer) == self._kinds.PAD:
                lost[output] = lost[layer.inputs[0]]
            else:
                lost[output] = int(self._tensors[output].shape[2]) * (old_width - width) // old_width
        source = self._layers[place].inputs[0]
        widened, columns = self._like(source, self._types.FLOAT32), int(self._tensors[source].shape[2])
        for index, count in lost.items():
            tensor = self._tensors[index]
            tensor.shape, tensor.shapeSignature = np.subtract(tensor.shape, [0, 0, count, 0]).tolist(), None
        for layer in self._layers[:place]:
            if self._kind(layer) == self._kinds.RESIZE_BILINEAR:
                layer.inputs[1] = self._constant(self._tensors[layer.outputs[0]].shape[1:3], np.int32)
        picked = np.clip(np.arange(columns) - lost[source] // 2, 0, columns - lost[source] - 1)
        gather = self._layer(self._kinds.GATHER, [source, self._constant(picked, np.int32)], widened)
        gather.builtinOptionsType = self._schema.BuiltinOptions.GatherOptions
        gather.builtinOptions = self._schema.GatherOptionsT()
        gather.builtinOptions.axis = 2
        self._layers[place].inputs[0] = widened
        self._layers.insert(place, gather)

    def quantise(
        self, outputs: Sequence[int], ranges: Mapping[int, Range], levels: Mapping[int, Floats]
    ) -> None:
        """Compute these tensors in 8-bit integers (Jacob et al., CVPR 2018, arXiv:1712.05877).

        `ranges` must have each of them and each of their inputs, but for those that ReLU6 bounds. At the
        usual `levels` of a filter's input, its bias makes up for its rounding (Nagel et al.,
        arXiv:1906.04721). Without that, faint figures are lost.
        """
        twins: dict[int, int] = {}  # each tensor's 8-bit form
        only_in_integers: set[int] = set()
        layers = []
        for layer in self._layers:
            (output,) = layer.outputs
            maps = layer.inputs[: 2 if self._kind(layer) == self._kinds.ADD else 1]
            if output not in outputs:
                for index in sorted(only_in_integers.intersection(maps)):
                    layers.append(self._layer(self._kinds.DEQUANTIZE, [twins[index]], index))
                    only_in_integers.remove(index)
                layers.append(layer)
                continue
            for index in maps:
                if index not in twins:
                    twins[index] = self._in_integers(index, ranges)
                    layers.append(self._layer(self._kinds.QUANTIZE, [index], twins[index]))
            twins[output] = self._in_integers(output, ranges)
            only_in_integers.add(output)
            layer.inputs[: len(maps)], layer.outputs = [twins[index] for index in maps], [twins[output]]
            if self._kind(layer) in (self._kinds.CONV_2D, self._kinds.DEPTHWISE_CONV_2D):
                self._quantise_filters(layer, levels[maps[0]])
            layers.append(layer)
        self._layers = layers

    def content(self) -> bytes:
        """The edited model, as a file would hold it."""
        import flatbuffers

        for layer in self._layers:
            layer.inputs = [
                self._constant(self._weights[index], np.float32) if index in self._weights else index
                for index in layer.inputs
            ]
        self._graph.operators, self._model.signatureDefs = self._layers, None
        builder = flatbuffers.Builder(sum(len(b.data) for b in self._model.buffers if b.data is not None) * 2)
        builder.Finish(self._model.Pack(builder), file_identifier=b"TFL3")
        return bytes(builder.Output())

    def _in_integers(self, index: int, ranges: Mapping[int, Range]) -> int:
        low, high = ranges.get(index, (0, 6))
        scale, twin = (high - low) / 255, self._like(index, self._types.INT8)
        self._set_scales(twin, np.array([scale]), zero=round(-128 - low / scale))
        return twin

    def _quantise_filters(self, layer: Any, levels: Floats) -> None:
        """Each output channel has a scale of its own."""
        weights, biases = (self._weights[index] for index in layer.inputs[1:])
        axis = 0 if self._kind(layer) == self._kinds.CONV_2D else 3
        others = tuple({0, 1, 2, 3} - {axis})
        scales = np.maximum(np.abs(weights).max(axis=others, keepdims=True), _FAINTEST_FILTER) / 127
        rounded = np.rint(weights / scales)
        corrected = biases - ((rounded * scales - weights) * levels).sum(axis=others)
        sum_scales = scales.ravel() * self._tensors[layer.inputs[0]].quantization.scale[0]
        layer.inputs[1] = self._constant(rounded, np.int8)
        layer.inputs[2] = self._constant(np.rint(corrected / sum_scales), np.int32)
        self._set_scales(layer.inputs[1], scales.ravel(), axis=axis)
        self._set_scales(layer.inputs[2], sum_scales)

    def _set_scales(self, index: int, scales: NDArray[np.floating], zero: int = 0, axis: int = 0) -> None:
        parameters = self._tensors[index].quantization = self._schema.QuantizationParametersT()
        parameters.scale, parameters.quantizedDimension = scales.astype(np.float32), axis
        parameters.zeroPoint = np.full(len(scales), zero, np.int64)

    def _maker(self, output: int) -> Any:
        return next(layer for layer in self._layers if layer.outputs[0] == output)

    def _kind(self, layer: Any) -> int:
        code = self._model.operatorCodes[layer.opcodeIndex]
        return int(max(code.builtinCode, code.deprecatedBuiltinCode))

    def _layer(self, kind: int, inputs: list[int], output: int) -> Any:
        code, layer = self._schema.OperatorCodeT(), self._schema.OperatorT()
        code.builtinCode = code.deprecatedBuiltinCode = kind
        layer.opcodeIndex, layer.inputs, layer.outputs = len(self._model.operatorCodes), inputs, [output]
        self._model.operatorCodes.append(code)
        return layer

    def _like(self, index: int, kind: int) -> int:
        tensor = copy(self._tensors[index])
        tensor.type = kind
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _constant(self, values: ArrayLike, dtype: type[np.generic]) -> int:
        array, buffer, tensor = (
            np.asarray(values).astype(dtype),
            self._schema.BufferT(),
            self._schema.TensorT(),
        )
        buffer.data = array.ravel().view(np.uint8)
        tensor.shape, tensor.buffer = list(array.shape), len(self._model.buffers)
        tensor.type = getattr(self._types, array.dtype.name.upper())
        self._model.buffers.append(buffer)
        self._tensors.append(tensor)
        return len(self._tensors) - 1
