"""A model as one ONNX file, from a picture to its caption, that needs only ONNX Runtime."""

import logging
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from capnet import __version__
from capnet.errors import CapnetError, optional, reason
from capnet.exporting.step import CaptionStep
from capnet.features.photos import open_encoder
from capnet.model.folder import ModelSource, load_model
from capnet.photos.find import check_output
from capnet.storage.files import user_path
from capnet.storage.writing import write_bytes

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_OPSET = 20  # the first with StringConcat
_OLDEST_TORCH = "2.14"  # no older exporter has been tried
_LEFT_OUT = ("consensus", "sample", "diversity", "min_logprob")


def export(
    model: ModelSource = None,
    *,
    output: str | os.PathLike[str],
    speed: str | None = None,
    overwrite: bool = False,
) -> Path:
    """The file takes `image`, RGB bytes [height, width, 3], and gives `caption`, one string."""
    if torch.__version__ < _OLDEST_TORCH:
        raise CapnetError(f"exporting needs torch {_OLDEST_TORCH}. Run: pip install -U torch")
    optional("onnxscript", "export")
    check_output(path := user_path(output), overwrite)
    trained = load_model(model)
    if left_out := [name for name in _LEFT_OUT if getattr(trained.decoding, name)]:
        log.warning("the file searches without this model's %s", " and ".join(left_out))
    step = CaptionStep(trained, open_encoder(trained, torch.device("cpu"), speed))
    state = step.first_state()
    exported = _traced(step, state)
    _repeat_step(exported.graph, state)
    _add_text(exported.graph, step.wording.pieces, len(state["text"]))
    exported.producer_name, exported.producer_version = "capnet", __version__
    exported.model_version = FORMAT_VERSION
    write_bytes(path, exported.SerializeToString())
    return path


def _traced(step: CaptionStep, state: dict[str, torch.Tensor]) -> Any:
    """One step as an ONNX model, without the exporter's notes, which hold this machine's paths."""
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass

    sides = {0: torch.export.Dim("height"), 1: torch.export.Dim("width")}
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                step.eval(),
                (torch.zeros(48, 64, 3, dtype=torch.uint8), *state.values()),
                input_names=["image", *state],
                output_names=["goes_on", *(f"next_{name}" for name in state)],
                dynamic_shapes=(sides, *(None for _ in state)),
                opset_version=_OPSET,
                custom_translation_table={torch.ops.aten.sort.stable: _stable_sort},
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = reason(error.__cause__ or error)
        raise CapnetError(f"torch.onnx cannot export this model: {cause}") from error
    assert program
    ClearMetadataAndDocStringPass()(program.model)
    return program.model_proto


def _stable_sort(x: Any, stable: bool = True, dim: int = -1, descending: bool = False) -> Any:
    """The exporter lacks it, and the towers that merge tokens need it. TopK is stable."""
    from onnxscript import opset20

    count: Any = opset20.Constant(value_ints=[x.shape[dim]])
    return opset20.TopK(x, count, axis=dim, largest=int(descending))


def _repeat_step(graph: Any, state: dict[str, torch.Tensor]) -> None:
    """Move the nodes that depend on the search's state into a loop. The rest run once a photo."""
    from onnx import TensorProto, helper, numpy_helper

    varying = set(state)
    for node in graph.node:
        if not varying.isdisjoint(node.input):
            varying.update(node.output)
    # ONNX Runtime prints a warning for a cast that only the loop reads, so those go in too.
    read_once = {
        name for node in graph.node if node.output[0] not in varying for name in node.input
    }
    varying |= {node.output[0] for node in graph.node if node.op_type == "Cast"} - read_once
    once = [node for node in graph.node if node.output[0] not in varying]
    repeated = [node for node in graph.node if node.output[0] in varying]
    loop_inputs = [
        helper.make_tensor_value_info("iteration", TensorProto.INT64, []),
        helper.make_tensor_value_info("went_on", TensorProto.BOOL, []),
        *graph.input[1:],
    ]
    body = helper.make_graph(repeated, "step", loop_inputs, graph.output)
    first = {f"first_{k}": v for k, v in {"goes_on": torch.tensor(True), **state}.items()}
    loop = helper.make_node("Loop", ["", *first], [f"last_{name}" for name in state], body=body)
    del graph.node[:], graph.input[1:], graph.output[:], graph.value_info[:]
    graph.node.extend([*once, loop])
    graph.initializer.extend(numpy_helper.from_array(v.numpy(), k) for k, v in first.items())


def _add_text(graph: Any, pieces: Sequence[str], count: int) -> None:
    """Look up the `count` pieces of the caption, and join them. torch has no strings."""
    from onnx import TensorProto, helper

    table = [piece.encode(errors="replace") for piece in pieces]
    graph.initializer.add(name="pieces", data_type=TensorProto.STRING, dims=[len(table)])
    graph.initializer[-1].string_data.extend(table)
    parts = [f"piece_{place}" for place in range(count)]
    graph.node.append(helper.make_node("Gather", ["pieces", "last_text"], ["caption_pieces"]))
    graph.node.append(helper.make_node("Split", ["caption_pieces"], parts, num_outputs=count))
    so_far = parts[0]
    for part in parts[1:]:
        joined = "caption" if part == parts[-1] else f"up_to_{part}"
        graph.node.append(helper.make_node("StringConcat", [so_far, part], [joined]))
        so_far = joined
    graph.output.append(helper.make_tensor_value_info("caption", TensorProto.STRING, [1]))
