"""Cross-entropy over the vocabulary, which is where most of a training step goes."""

import math
from typing import Any

import torch
from torch import Tensor

from capnet.decoding.strategies import block_markers
from capnet.model import CaptionModel, ImageContext, Merged
from capnet.training.batches import Batch

_BLOCK = 256  # rows


def merge_batch(network: CaptionModel, batch: Batch) -> tuple[ImageContext, Merged]:
    """What the softmax layer reads for each row, from one LSTM pass over each caption."""
    image = network.encode_image(batch.features)
    return image, merge_with(network, image, batch)


def merge_with(network: CaptionModel, image: ImageContext, batch: Batch) -> Merged:
    states = [network.encode_words(words, None, image, photo)[0] for words, photo in batch.groups]
    flat = torch.cat([group.flatten(0, 1) for group in states])
    return network.merge(image, flat.index_select(0, batch.source), batch.rows)


def word_loss(network: CaptionModel, batch: Batch, smoothing: float = 0.0) -> Tensor:
    """The sum over every word of every caption."""
    return merged_loss(network, *merge_batch(network, batch), batch.targets, smoothing)


def merged_loss(
    network: CaptionModel, image: ImageContext, merged: Merged, tokens: Tensor, smoothing: float
) -> Tensor:
    """Label smoothing spreads over the learnt words, which every photo has columns for."""
    targets = network.columns(image, tokens, merged.photo)
    if merged.vectors.is_cpu and torch.is_grad_enabled():
        inputs = *merged, *network.softmax_parameters()
        return _BlockwiseLoss.apply(network, image, targets, smoothing, *inputs)
    logprobs = network.logits(image, merged).float().log_softmax(dim=1)
    return _cross_entropy(logprobs, targets[:, None], smoothing, network.learnt)


def _cross_entropy(logprobs: Tensor, targets: Tensor, smoothing: float, learnt: int) -> Tensor:
    smoothed = smoothing / learnt * logprobs[:, :learnt].sum()
    return -(1 - smoothing) * logprobs.gather(1, targets).sum() - smoothed


def drawn_logprobs(network: CaptionModel, batch: Batch, top_k: int) -> Tensor:
    """Each word's log probability among the `top_k` that it was drawn from.

    Over the whole vocabulary, a bad caption could be made less likely by favouring words that are
    never drawn, and so never punished.
    """
    image, merged = merge_batch(network, batch)
    logits = network.logits(image, merged)
    drawn = network.columns(image, batch.targets, merged.photo)
    allowed = logits.detach().clone()
    block_markers(allowed)
    allowed.scatter_(1, drawn[:, None], math.inf)  # so that the drawn word comes first
    choices = allowed.topk(min(top_k, allowed.shape[1] - 3)).indices
    return logits.gather(1, choices).float().log_softmax(dim=1)[:, 0]


class _BlockwiseLoss(torch.autograd.Function):
    """The cross-entropy and its gradient, a few rows at a time while their logits are in the cache.

    On one core it saves a fifth of a step of a gated model with 4,900 words.
    """

    @staticmethod
    def forward(
        ctx: Any,
        network: CaptionModel,
        image: ImageContext,
        targets: Tensor,
        smoothing: float,
        *inputs: Any,  # the fields of `Merged`, then the softmax layer's parameters
    ) -> Tensor:
        fields = [_leaf(field) for field in inputs[: len(Merged._fields)]]
        leaves = [*fields, *network.softmax_parameters()]
        wanted = {
            i: leaf for i, leaf in enumerate(leaves) if leaf is not None and leaf.requires_grad
        }
        sums = {i: torch.zeros_like(leaf) for i, leaf in wanted.items()}
        loss = torch.zeros(())
        for start in range(0, len(targets), _BLOCK):
            rows = slice(start, start + _BLOCK)
            with torch.enable_grad():
                block = Merged._make(None if field is None else field[rows] for field in fields)
                logits = network.logits(image, block)
            logprobs, target = logits.log_softmax(dim=1), targets[rows, None]
            loss += _cross_entropy(logprobs, target, smoothing, network.learnt)
            slope = logprobs.exp_()
            slope[:, : network.learnt] -= smoothing / network.learnt
            slope.scatter_add_(1, target, slope.new_full(target.shape, smoothing - 1))
            parts = torch.autograd.grad(logits, list(wanted.values()), slope)
            for total, part in zip(sums.values(), parts, strict=True):
                total += part
        ctx.gradients = [sums.get(i) for i in range(len(inputs))]
        return loss

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor | None, ...]:
        gradients = (None if part is None else part * outer[0] for part in ctx.gradients)
        return None, None, None, None, *gradients


def _leaf(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.detach().requires_grad_(tensor.requires_grad)
