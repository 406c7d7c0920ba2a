"""8-bit graphs for ONNX Runtime: writing one, keeping it in the cache, and opening it."""

import logging
import mmap
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xxhash
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor, nn

from capnet.errors import CapnetError
from capnet.storage.files import cache_root
from capnet.storage.writing import write_bytes

log = logging.getLogger(__name__)

FORMAT_VERSION = 1

# AVX2 adds two products of a byte and a weight in 16 bits. With larger weights that overflows.
LARGEST_WEIGHT = 64

# A stored graph ends with its checksum, as the ONNX model's doc string: field 6, of 21 bytes.
_TRAILER_START = b"\x32\x15xxh3 "
_TRAILER_BYTES = len(_TRAILER_START) + 16

_FUSED = frozenset({"DynamicQuantizeMatMul", "FastGelu", "MultiHeadAttention"})

Value = str | Tensor | ArrayLike  # a node's output by name, "" for none, or a constant


def in_8_bits(weight: Tensor) -> tuple[Tensor, Tensor]:
    """The whole numbers of a layer's weights, and the scale of each output."""
    scale = weight.abs().amax(dim=1).clamp(min=1e-12) / LARGEST_WEIGHT
    return (weight / scale[:, None]).round().to(torch.int8), scale


class Graph:
    """`graph("Add", x, 1.0)` adds a node and gives the name of its output."""

    def __init__(self) -> None:
        import onnx

        self._onnx = onnx
        self._graph = onnx.GraphProto(name="capnet")

    def input(self, name: str, kind: DTypeLike, shape: Sequence[int | str]) -> str:
        element = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self._graph.input.append(self._onnx.helper.make_tensor_value_info(name, element, shape))
        return name

    def __call__(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    def several(self, count: int, kind: str, *inputs: Value, **attributes: Any) -> list[str]:
        outputs = [f"{kind}{len(self._graph.node)}.{i}" for i in range(count)]
        domain = "com.microsoft" if kind in _FUSED else ""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        node = self._onnx.helper.make_node(kind, names, outputs, domain=domain, **attributes)
        self._graph.node.append(node)
        return outputs

    def floats(self, x: str) -> str:
        return self("Cast", x, to=self._onnx.TensorProto.FLOAT)

    def normalise(self, norm: nn.LayerNorm, x: str) -> str:
        return self("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)

    def linear(self, x: str, *layers: nn.Module) -> str:
        """`layers` side by side. Each output and each token has a scale of its own."""
        weight, bias = (
            torch.cat([layer.get_parameter(name) for layer in layers])
            for name in ("weight", "bias")
        )
        whole, scale = in_8_bits(weight)
        # The operator has one scale for all of `x`, which a few very large tokens would set.
        top = self("Max", self("ReduceMax", self("Abs", x), axes=[-1]), 1e-6)
        level = self("Mul", x, self("Reciprocal", top))
        product = self("DynamicQuantizeMatMul", level, whole.T, scale)
        return self("Add", self("Mul", product, top), bias)

    def finish(self, output: str) -> bytes:
        helper = self._onnx.helper
        element = self._onnx.TensorProto.FLOAT
        self._graph.output.append(helper.make_tensor_value_info(output, element, None))
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self._graph, opset_imports=opsets, ir_version=8)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        array = value.detach().contiguous().numpy() if torch.is_tensor(value) else np.array(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(self._onnx.numpy_helper.from_array(array, name))
        return name


def open_graph(name: str, build: Callable[[], bytes]) -> Any:
    """A session for the graph kept under `name`, which is built if it is missing or damaged."""
    path = cache_root() / "graphs" / f"{name}.v{FORMAT_VERSION}.onnx"
    with suppress(Exception):  # it is missing, or ONNX Runtime refuses it; those have no one base
        if _is_intact(path):
            return session(str(path))
    content = build()
    try:
        write_bytes(path, content + _trailer(content))
    except CapnetError as error:
        log.warning("the 8-bit encoder will be built again next time. %s", error)
    return session(content)


def _is_intact(path: Path) -> bool:
    """ONNX Runtime would run a graph with damaged weights, and give wrong features."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        is_intact = mapped[-_TRAILER_BYTES:] == _trailer(memoryview(mapped)[:-_TRAILER_BYTES])
    if not is_intact:
        log.info("%s: damaged, or without a checksum, so it is built again", path)
    return is_intact


def _trailer(graph: bytes | memoryview) -> bytes:
    return _TRAILER_START + xxhash.xxh3_64_hexdigest(graph).encode()


def session(graph: str | bytes) -> Any:
    """It runs on the thread that calls it, and any number of threads may."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    # The graph is written fused, so optimising it would only delay the start.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
