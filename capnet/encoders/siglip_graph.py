"""SigLIP's image tower as an 8-bit graph for one photo, from its bytes to its features."""

import numpy as np
import torch
from torch import nn

from capnet.encoders.graphs import Graph, Value
from capnet.encoders.preprocessing import grid_shares
from capnet.encoders.siglip import HEAD, PATCH, Block, Perceptron, Pooling, Tower
from capnet.storage.encoder_spec import Preprocessing


@torch.no_grad()
def image_graph(tower: Tower, preprocessing: Preprocessing) -> bytes:
    """It takes `pixels` [size, size, 3] as bytes, and gives what `Tower.forward` gives."""
    g, side, width = Graph(), tower.side, tower.patch_embedding.out_channels
    pixels = g.input("pixels", np.uint8, [side * PATCH, side * PATCH, 3])
    patches = g("Transpose", g("Reshape", pixels, [side, PATCH, side, -1]), perm=[0, 2, 1, 3])
    patches = g.floats(g("Reshape", patches, [1, side**2, -1]))
    mean, std = (np.tile(rgb, PATCH**2) for rgb in (preprocessing.mean, preprocessing.std))
    patches = g("Div", g("Sub", patches, 255 * mean), 255 * std)
    x = g("MatMul", patches, tower.patch_embedding.weight.permute(2, 3, 1, 0).flatten(0, 2))
    x = g("Add", x, tower.positions() + tower.patch_embedding.get_parameter("bias"))

    cells: Value = grid_shares(side)
    tokens, sizes, bias = side**2, "", ""
    for block, count in tower.blocks():
        x, keys = attend(g, block, x, bias)
        if count:
            keys = g("ReduceMean", g("Reshape", keys, [tokens, -1, HEAD]), axes=[1], keepdims=0)
            joins = _joins(g, keys, tokens, count)
            cells = g("Gemm", cells, joins, transB=1)
            weights = g("Mul", joins, g("Reshape", sizes, [1, -1])) if sizes else joins
            tokens, sizes = count, g("ReduceSum", weights, [1])
            x = g("MatMul", g("Div", weights, sizes), x)
            bias = g("Expand", g("Reshape", g("Log", sizes), [1, -1]), [1, 1, tokens, tokens])
        x = transform(g, block.layer_norm2, block.mlp, x)
    x = g("Reshape", g.normalise(tower.post_layernorm, x), [tokens, width])
    return g.finish(g("Concat", _pool(g, tower.head, x, sizes), g("MatMul", cells, x), axis=0))


def attend(g: Graph, block: Block, x: str, bias: str) -> tuple[str, str]:
    layers = [block.self_attn[f"{name}_proj"] for name in "qkv"]
    q, k, v = g.several(3, "Split", g.linear(g.normalise(block.layer_norm1, x), *layers), axis=-1)
    heads = len(layers[0].get_parameter("weight")) // HEAD
    mixed = g("MultiHeadAttention", q, k, v, "", "", bias, num_heads=heads)
    return g("Add", x, g.linear(mixed, block.self_attn["out_proj"])), k


def transform(g: Graph, norm: nn.LayerNorm, mlp: Perceptron, x: str) -> str:
    hidden = g("FastGelu", g.linear(g.normalise(norm, x), mlp.fc1))
    return g("Add", x, g.linear(hidden, mlp.fc2))


def _joins(g: Graph, keys: str, tokens: int, count: int) -> str:
    even, odd, lost = np.arange(0, tokens, 2), np.arange(1, tokens, 2), tokens - count
    keys = g("LpNormalization", keys, axis=-1)
    similarity = g("Gemm", g("Gather", keys, even), g("Gather", keys, odd), transB=1)
    _, order = g.several(2, "TopK", g("ReduceMax", similarity, axes=[1], keepdims=0), [len(even)])
    rank = g("ScatterElements", even, order, np.arange(len(even)))
    nearest = g("ArgMax", similarity, axis=1, keepdims=0)
    moved = g("Where", g("Less", rank, lost), nearest, g("Add", rank, len(odd) - lost))
    goes_to = g("Concat", moved, np.arange(len(odd)), axis=0)
    goes_to = g("Gather", goes_to, np.argsort(np.r_[even, odd]))
    return g.floats(g("Equal", goes_to, np.arange(count)[:, None]))


def _pool(g: Graph, head: Pooling, x: str, sizes: str) -> str:
    attention, width = head.attention, head.attention.embed_dim
    scorer, to_v, v_bias = head.folded()
    scores = g("Gemm", scorer, x, transB=1)  # [heads, tokens]
    if sizes:
        scores = g("Add", scores, g("Reshape", g("Log", sizes), [1, -1]))
    pooled = g("Reshape", g("MatMul", g("Softmax", scores), x), [-1, 1, width])
    pooled = g("Reshape", g("Add", g("MatMul", pooled, to_v), v_bias), [1, width])
    pooled = g("Gemm", pooled, attention.out_proj.weight, attention.out_proj.bias, transB=1)
    return transform(g, head.layernorm, head.mlp, pooled)
