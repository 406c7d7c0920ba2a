"""The image tower of SigLIP base/16 (Zhai et al. 2023), with token merging (Bolya et al. 2023).

The layers keep their publisher's names. `siglip_graph` says the same in 8-bit ONNX.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from capnet.encoders.distilled import shipped_updates, with_updates
from capnet.encoders.preprocessing import grid_shares
from capnet.encoders.spec import Architecture, fill
from capnet.encoders.tower_files import IMAGE, SIGLIP_1
from capnet.runtime.devices import to_device
from capnet.storage.encoder_spec import Preprocessing, Variant

PATCH = 16
HEAD = 64
EPSILON = 1e-6

_PREPROCESSING = Preprocessing(
    size=224, resize=None, interpolation="bicubic", mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)
)

# These merge no tokens: a small change of pixels would change which ones join, and so the caption.
_DISTILLED_SPEEDS = {
    "fast": Variant(precision="int8", size=128, distilled="siglip-128-1"),
    "balanced": Variant(precision="int8", size=176, distilled="siglip-176-1"),
}

# For weights that nothing was distilled from, and for models that were trained on these towers.
_SPEEDS = {
    "fast": Variant(precision="int8", size=160, tokens=(100, 100, 84, 68, 56, 46, 40, 34, 28, 24)),
    "balanced": Variant(precision="int8", tokens=(196, 196, 196, 164, 132, 108, 88, 72, 60, 49)),
}


class Perceptron(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, 4 * width)
        self.activation = nn.GELU(approximate="tanh")
        self.fc2 = nn.Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(self.activation(self.fc1(x)))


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

    def folded(self) -> tuple[Tensor, Tensor, Tensor]:
        """The probe is constant, so it folds into the keys' weights, and values follow the pooling.

        What scores a token [heads, width], and the values' weights [heads, width, n] and biases.
        """
        width = self.attention.embed_dim
        to_q, to_k, to_v = self.attention.in_proj_weight.view(3, -1, HEAD, width)
        q_bias, _, v_bias = self.attention.in_proj_bias.view(3, -1, HEAD)
        query = (to_q @ self.probe.flatten() + q_bias) / HEAD**0.5
        return (query[:, None] @ to_k)[:, 0], to_v.mT, v_bias[:, None]

    def forward(self, x: Tensor, sizes: Tensor | None) -> Tensor:
        scorer, to_v, v_bias = self.folded()
        scores = functional.linear(x, scorer).mT  # [batch, heads, tokens]
        if sizes is not None:
            scores = scores + sizes.log()[:, None].to(x.dtype)
        values = (scores.softmax(dim=2) @ x).transpose(0, 1) @ to_v + v_bias  # [heads, batch, n]
        pooled = self.attention.out_proj(values.transpose(0, 1).flatten(1))[:, None]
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

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.patch_embedding(pixels).flatten(2).transpose(1, 2).contiguous()
        x = x + self.positions().to(x.dtype)
        cells = to_device(grid_shares(self.side), x.device).expand(len(x), -1, -1)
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
    fill(tower, tower_tensors(tensors, IMAGE))
    if variant.distilled:
        fill(tower, with_updates(tower.state_dict(), shipped_updates(variant.distilled)))
    return tower


SIGLIP = Architecture(
    dim=768,
    default_weights=lambda: SIGLIP_1.repo,
    preprocessing=lambda sha256, config: _PREPROCESSING,
    build=_build,
    has_patches=True,
    speeds=_SPEEDS,
    distilled_speeds={SIGLIP_1.sha256: _DISTILLED_SPEEDS},
    pooling_layers=2,
    fitting_similarity=0.06,
)
