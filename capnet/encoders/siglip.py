"""The image tower of SigLIP base/16 (Zhai et al. 2023), with token merging (Bolya et al. 2023).

The layers keep their publisher's names. `siglip_graph` says the same in 8-bit ONNX.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from capnet.encoders.spec import Architecture, fill
from capnet.runtime.devices import to_device
from capnet.storage.encoder_spec import GRID, Preprocessing, Variant

PUBLISHED = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
PATCH = 16
HEAD = 64
EPSILON = 1e-6

_PREPROCESSING = Preprocessing(
    size=224, resize=None, interpolation="bicubic", mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)
)

# Merging early costs more accuracy than it saves time. Below about 70 tokens a layer, a smaller
# picture does better than merging alone.
_SPEEDS = {
    "fast": Variant(precision="int8", size=160, tokens=(100, 100, 84, 68, 56, 46, 40, 34, 28, 24)),
    "balanced": Variant(precision="int8", tokens=(196, 196, 196, 164, 132, 108, 88, 72, 60, 49)),
}


class Perceptron(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, 4 * width)
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(functional.gelu(self.fc1(x), approximate="tanh"))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer_norm1 = nn.LayerNorm(width, EPSILON)
        names = ("q_proj", "k_proj", "v_proj", "out_proj")
        self.self_attn = nn.ModuleDict({name: nn.Linear(width, width) for name in names})
        self.layer_norm2 = nn.LayerNorm(width, EPSILON)
        self.mlp = Perceptron(width)

    def attend(self, x: Tensor, sizes: Tensor | None) -> tuple[Tensor, Tensor]:
        """The new tokens, and their keys. A token that stands for n patches weighs n times."""
        normal = self.layer_norm1(x)
        q, k, v = (
            self.self_attn[f"{name}_proj"](normal).unflatten(2, (-1, HEAD)).transpose(1, 2)
            for name in "qkv"
        )
        bias = None if sizes is None else sizes.log()[:, None, None].to(q.dtype)
        mixed = functional.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2)
        return x + self.self_attn["out_proj"](mixed), k

    def transform(self, x: Tensor) -> Tensor:
        return x + self.mlp(self.layer_norm2(x))


class Pooling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.probe = nn.Parameter(torch.zeros(1, 1, width))
        self.attention = nn.MultiheadAttention(width, width // HEAD, batch_first=True)
        self.layernorm = nn.LayerNorm(width, EPSILON)
        self.mlp = Perceptron(width)

    def forward(self, x: Tensor, sizes: Tensor | None) -> Tensor:
        bias = None if sizes is None else sizes.log().to(x.dtype)
        pooled, _ = self.attention(self.probe.expand(len(x), -1, -1), x, x, key_padding_mask=bias)
        return pooled + self.mlp(self.layernorm(pooled))


class Tower(nn.Module):
    def __init__(self, variant: Variant, width: int = 768, depth: int = 12) -> None:
        super().__init__()
        self.side = (variant.size or _PREPROCESSING.size) // PATCH
        self.tokens = variant.tokens
        self.patch_embedding = nn.Conv2d(3, width, PATCH, PATCH)
        self.position_embedding = nn.Embedding((_PREPROCESSING.size // PATCH) ** 2, width)
        self.layers = nn.ModuleList(Block(width) for _ in range(depth))
        self.post_layernorm = nn.LayerNorm(width, EPSILON)
        self.head = Pooling(width)

    def blocks(self) -> list[tuple[Block, int | None]]:
        """Each block, with the number of tokens that it merges down to, if it merges."""
        counts = [self.side**2, *self.tokens]
        return [
            (block, counts[i + 1] if i + 1 < len(counts) and counts[i + 1] < counts[i] else None)
            for i, block in enumerate(self.layers)
            if isinstance(block, Block)
        ]

    def positions(self) -> Tensor:
        """For a smaller picture, the nearest trained positions: blends of them do worse."""
        trained = _PREPROCESSING.size // PATCH
        table = self.position_embedding.weight.view(trained, trained, -1)
        nearest = (2 * torch.arange(self.side, device=table.device) + 1) * trained
        nearest = nearest // (2 * self.side)
        return table[nearest][:, nearest].flatten(0, 1)

    def cells(self) -> Tensor:
        """[grid cells, patches]: the share of each patch in each cell's mean."""
        # On the CPU, because MPS pools only to a size that divides the input's.
        one_hot = torch.eye(self.side**2).view(-1, self.side, self.side)
        shares = functional.adaptive_avg_pool2d(one_hot, GRID).flatten(1)
        return to_device(shares, self.head.probe.device).T

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.patch_embedding(pixels).flatten(2).transpose(1, 2) + self.positions()
        cells = self.cells().expand(len(x), -1, -1)
        sizes = None
        for block, count in self.blocks():
            x, keys = block.attend(x, sizes)
            if count:
                joins = _joins(keys.detach().float().mean(1), count)  # [batch, count, tokens]
                cells = cells @ joins.mT
                weights = joins if sizes is None else joins * sizes[:, None]
                sizes = weights.sum(2)
                x = (weights / sizes[:, :, None]).to(x.dtype) @ x
            x = block.transform(x)
        x = self.post_layernorm(x)
        return torch.cat([self.head(x, sizes), cells.to(x.dtype) @ x], dim=1)


def _joins(keys: Tensor, count: int) -> Tensor:
    """Which tokens become one: the even tokens that are most like some odd one join it."""
    keys = functional.normalize(keys, dim=-1)
    tokens, odd = keys.shape[1], keys.shape[1] // 2
    similarity, nearest = (keys[:, ::2] @ keys[:, 1::2].mT).max(dim=2)
    rank = similarity.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
    lost = tokens - count
    goes_to = rank.new_empty(len(keys), tokens)
    goes_to[:, ::2] = torch.where(rank < lost, nearest, rank - lost + odd)
    goes_to[:, 1::2] = torch.arange(odd, device=keys.device)
    return (goes_to[:, None] == torch.arange(count, device=keys.device)[:, None]).float()


def tower_tensors(tensors: Mapping[str, Tensor], tower: str) -> dict[str, Tensor]:
    """One tower's tensors from the publisher's file, without the levels that hold no layer."""
    return {
        name.removeprefix(f"{tower}.").removeprefix("embeddings.").removeprefix("encoder."): tensor
        for name, tensor in tensors.items()
    }


def _build(
    tensors: Mapping[str, Tensor], preprocessing: Preprocessing, variant: Variant
) -> nn.Module:
    with torch.device("meta"):
        tower = Tower(variant)
    return fill(tower, tower_tensors(tensors, "vision_model"))


SIGLIP = Architecture(
    dim=768,
    default_weights=lambda: PUBLISHED,
    preprocessing=lambda sha256, config: _PREPROCESSING,
    build=_build,
    has_patches=True,
    speeds=_SPEEDS,
    pooling_layers=2,
    revisions={PUBLISHED: REVISION},
)
