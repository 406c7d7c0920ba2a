"""Cross-entropy over the vocabulary, which is where most of a training step goes."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from capnet.model import CaptionModel
from capnet.training.batches import Batch

_BLOCK = 256


def word_loss(
    network: CaptionModel, batch: Batch, smoothing: float = 0.0, weights: Tensor | None = None
) -> Tensor:
    """The sum over every word of every caption. `weights` has one number for each caption."""
    merged = batch.merged(network)
    weight = merged.new_ones(len(merged)) if weights is None else weights[batch.caption]
    if merged.is_cpu and torch.is_grad_enabled():
        return _Blockwise.apply(merged, *network.output(), batch.targets, weight, smoothing)
    logits = network.logits(merged)
    each = cross_entropy(logits, batch.targets, reduction="none", label_smoothing=smoothing)
    return (each * weight).sum()


class _Blockwise(torch.autograd.Function):
    """The loss and its gradient for a few rows at a time, while their logits are in the cache."""

    @staticmethod
    def forward(
        ctx: Any,
        merged: Tensor,
        table: Tensor,
        bias: Tensor,
        targets: Tensor,
        weights: Tensor,
        smoothing: float,
    ) -> Tensor:
        loss = merged.new_zeros(())
        ctx.gradients = to_merged, to_table, to_bias = [
            torch.zeros_like(each) for each in (merged, table, bias)
        ]
        blocks = (each.split(_BLOCK) for each in (merged, targets[:, None], weights, to_merged))
        for rows, target, weight, to_rows in zip(*blocks, strict=True):
            logprobs = torch.addmm(bias, rows, table.T).log_softmax(dim=1)
            right = logprobs.gather(1, target)[:, 0]
            loss -= weight @ ((1 - smoothing) * right + smoothing * logprobs.mean(dim=1))
            slope = logprobs.exp_().sub_(smoothing / len(bias))
            slope.scatter_add_(1, target, slope.new_full(target.shape, smoothing - 1))
            torch.mul(slope @ table, weight[:, None], out=to_rows)
            to_table.addmm_(slope.T, rows * weight[:, None])
            to_bias.addmv_(slope.T, weight)
        return loss

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * outer[0] for gradient in ctx.gradients), None, None, None
