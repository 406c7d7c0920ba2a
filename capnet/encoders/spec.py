"""What an encoder must provide to have a row in the table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from capnet.storage.encoder_spec import EncoderSpec, Preprocessing, Variant

Speed = Literal["fast", "balanced", "best"]
SPEEDS = get_args(Speed)

Pixels = NDArray[np.uint8]  # [size, size, 3], or the tiles of a long photo: see `to_tiles`
Features = NDArray[np.floating]  # a photo's are [dim], or that row and then one for each patch
Embed = Callable[[Sequence[str]], Features]  # from texts to their vectors [texts, dim]
GetConfig = Callable[[], Mapping[str, Any]]  # gives the weights' config.json, fetched if need be


@dataclass(frozen=True)
class Architecture:
    """One row of the encoder table."""

    dim: int
    # The hub id or address of the publisher's weights.
    default_weights: Callable[[], str]
    # The published preprocessing, given the weights' SHA-256 and a way to get their config.json.
    preprocessing: Callable[[str, GetConfig], Preprocessing]
    # A network from pixels [batch, 3, size, size] to vectors [batch, dim], with these weights.
    build: Callable[[Mapping[str, Tensor], Preprocessing, Variant], nn.Module]
    # If so, the network gives [batch, 1 + GRID², dim]: the pooled vector, then the patches by rows.
    has_patches: bool = False
    # The speeds that it has besides `best`.
    speeds: Mapping[str, Variant] = field(default_factory=dict)
    # By the weights' SHA-256, distilled towers that new models get in place of those.
    distilled_speeds: Mapping[str, Mapping[str, Variant]] = field(default_factory=dict)
    # How many of its last layers only pool. They are tuned along with any block.
    pooling_layers: int = 0
    # Its 8-bit ONNX graph, from the network that `build` gave. Speeds in int8 need it.
    graph: Callable[[Any, Preprocessing], bytes] | None = None
    # Its text tower, if it has one. A text's vector must not depend on the other texts.
    text: Callable[[EncoderSpec, torch.device], Embed] | None = None
    # The cosine from which a photo fits a text. See docs/search.md.
    fitting_similarity: float = -1.0


def weighted_layers(network: nn.Module) -> list[str]:
    """The names of the network's layers with weights, in order, with lists of layers opened up."""
    lists = nn.Sequential | nn.ModuleList
    names = []
    for name, child in network.named_children():
        if isinstance(child, lists):
            names += [f"{name}.{inner}" for inner, _ in child.named_children()]
        elif any(isinstance(module, lists) for module in child.modules()):
            names += [f"{name}.{inner}" for inner in weighted_layers(child)]
        else:
            names.append(name)
    return [name for name in names if list(network.get_submodule(name).parameters())]


def fill(network: nn.Module, tensors: Mapping[str, Tensor]) -> nn.Module:
    """Give `network` every one of its tensors, so that none stays random."""
    wanted = network.state_dict()
    for name, tensor in wanted.items():
        if name not in tensors and not name.endswith("num_batches_tracked"):
            raise ValueError(f"it has no tensor {name}")
        if name in tensors and tensors[name].shape != tensor.shape:
            raise ValueError(f"{name} is {list(tensors[name].shape)}, not {list(tensor.shape)}")
    # A deeper network's file holds every tensor of a shallower one, and more in the same blocks.
    blocks = {name.split(".")[0] for name in wanted} - {"classifier"}
    for name in tensors:
        if name not in wanted and name.split(".")[0] in blocks and "position_ids" not in name:
            raise ValueError(f"it has a tensor too many, {name}")
    converted = {
        name: tensors[name].to(like.dtype) if name in tensors else torch.tensor(0)
        for name, like in wanted.items()
    }
    network.load_state_dict(converted, assign=True)
    return network
