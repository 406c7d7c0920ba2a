"""Ways to make the tower cheaper: a smaller picture, merged tokens, and fewer parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from capnet.encoders import Encoder
from capnet.encoders.siglip import HEAD, Tower
from capnet.storage.encoder_spec import Variant
from tools.towers.pictures import view
from tools.towers.teacher import Teacher, as_batch


@dataclass(frozen=True)
class Shape:
    size: int
    tokens: tuple[int, ...] = ()  # how many are left after each of the first layers
    dropped: tuple[int, ...] = ()  # layers
    heads: int = 12  # of attention that each layer keeps
    units: int = 3072  # hidden ones, likewise


def build(shape: Shape, teacher: Teacher) -> Tower:
    """The published tower in this shape, with no training."""
    device, variant = teacher.encoder.device, Variant(size=shape.size, tokens=shape.tokens)
    spec = teacher.encoder.spec.model_copy(update={"variant": variant})
    tower = Encoder(spec, device).network().to(device)
    assert isinstance(tower, Tower)
    tower.layers = nn.ModuleList(b for i, b in enumerate(tower.layers) if i not in shape.dropped)
    if (shape.heads, shape.units) != (Shape.heads, Shape.units):
        prune(tower, shape, sample_pixels(teacher, shape.size))
    return tower


def sample_pixels(teacher: Teacher, size: int) -> Tensor:
    """A batch of training views, to take statistics from."""
    images = [view(teacher.pictures, len(teacher.pictures) - 1 - i) for i in range(24)]
    return as_batch(images, teacher.encoder.spec.preprocessing, size).to(teacher.encoder.device)


@torch.no_grad()
def prune(tower: Tower, shape: Shape, pixels: Tensor) -> None:
    inputs: dict[nn.Module, Tensor] = {}
    parts: list[tuple[list[Any], Any, int, int]] = []
    for block, _ in tower.blocks():
        projections = [block.self_attn[f"{name}_proj"] for name in "qkv"]
        parts.append((projections, block.self_attn["out_proj"], shape.heads, HEAD))
        parts.append(([block.mlp.fc1], block.mlp.fc2, shape.units, 1))
    hooks = [
        reader.register_forward_pre_hook(lambda layer, x: inputs.update({layer: x[0]}))
        for _, reader, _, _ in parts
    ]
    tower(pixels)
    for hook in hooks:
        hook.remove()
    for writers, reader, count, width in parts:
        _keep(writers, reader, inputs[reader].flatten(0, 1), count, width)


def _keep(
    writers: Sequence[nn.Linear], reader: nn.Linear, values: Tensor, count: int, width: int
) -> None:
    """Keep the `count` groups of channels that move `reader` most. The others' mean is its bias."""
    effect = (values.var(dim=0) * reader.weight.square().sum(dim=0)).view(-1, width).sum(dim=1)
    groups = effect.topk(count).indices.sort().values
    kept = (groups[:, None] * width + torch.arange(width, device=groups.device)).flatten()
    reader.bias.add_(reader.weight @ values.mean(dim=0).index_fill(0, kept, 0))
    reader.weight = nn.Parameter(reader.weight[:, kept])
    for writer in writers:
        writer.weight, writer.bias = (
            nn.Parameter(writer.weight[kept]),
            nn.Parameter(writer.bias[kept]),
        )
