"""Cross-entropy over the vocabulary, which is where most of a training step goes."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding

from capnet.decoding.filters import block_markers
from capnet.model import CaptionModel
from capnet.training.batches import Batch

_BLOCK = 256


def word_loss(network: CaptionModel, batch: Batch, smoothing: float = 0.0) -> Tensor:
    """The sum over every word of every caption."""
    merged = batch.merged(network)
    vectors, owner, hints, trust = merged
    if vectors.is_cpu and torch.is_grad_enabled():
        trust = vectors.new_zeros(len(vectors), 1) if trust is None else trust
        fixed = owner, hints, batch.targets, smoothing
        return _Blockwise.apply(vectors, trust, *network.output(), *fixed)
    logits = network.logits(merged)
    return cross_entropy(logits, batch.targets, reduction="sum", label_smoothing=smoothing)


def drawn_logprobs(network: CaptionModel, batch: Batch, top_k: int) -> Tensor:
    """Each word's log probability among the `top_k` that it was drawn from.

    Over the whole vocabulary, a bad caption could be made less likely by favouring words that are
    never drawn, and so never punished.
    """
    merged = batch.merged(network)
    with torch.no_grad():
        logits = network.logits(merged)
        block_markers(logits)
        logits.scatter_(1, batch.targets[:, None], math.inf)
        choices = logits.topk(min(top_k, logits.shape[1] - 3)).indices  # the drawn word first
    table, bias = network.output()
    logits = (embedding(choices, table) @ merged.vectors[:, :, None])[:, :, 0]
    logits = logits + embedding(choices, bias[:, None])[:, :, 0]
    if merged.hints is not None and merged.trust is not None:
        logits = logits + merged.trust * merged.hints[merged.owner[:, None], choices]
    return logits.float().log_softmax(dim=1)[:, 0]


class _Blockwise(torch.autograd.Function):
    """The loss and its gradient for a few rows at a time, while their logits are in the cache."""

    @staticmethod
    def forward(
        ctx: Any,
        vectors: Tensor,
        trust: Tensor,
        table: Tensor,
        bias: Tensor,
        owner: Tensor,
        hints: Tensor | None,
        targets: Tensor,
        smoothing: float,
    ) -> Tensor:
        loss = vectors.new_zeros(())
        ctx.gradients = to_vectors, to_trust, to_table, to_bias = [
            torch.zeros_like(each) for each in (vectors, trust, table, bias)
        ]
        for start in range(0, len(vectors), _BLOCK):
            rows = slice(start, start + _BLOCK)
            target = targets[rows, None]
            logits = torch.addmm(bias, vectors[rows], table.T)
            if hints is not None:
                logits.addcmul_(trust[rows], own := hints.index_select(0, owner[rows]))
            logprobs = logits.log_softmax(dim=1)
            right = logprobs.gather(1, target)[:, 0]
            loss -= (1 - smoothing) * right.sum() + smoothing * logprobs.sum() / len(bias)
            slope = logprobs.exp_().sub_(smoothing / len(bias))
            slope.scatter_add_(1, target, slope.new_full(target.shape, smoothing - 1))
            to_vectors[rows] = slope @ table
            to_table.addmm_(slope.T, vectors[rows])
            to_bias += slope.sum(dim=0)
            if hints is not None:
                to_trust[rows, 0] = own.mul_(slope).sum(dim=1)
        return loss

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * outer[0] for gradient in ctx.gradients), *[None] * 4
