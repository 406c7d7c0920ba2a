"""A tower with few numbers to train: norms, biases, positions and low-rank updates."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from capnet.encoders.siglip import PATCH, Tower
from tools.towers.teacher import with_exact_gelu


class _FrozenProduct(torch.autograd.Function):
    """`update + rows @ weight.T`. With `transposed`, the backward pass takes a third less time."""

    @staticmethod
    def forward(
        context: Any, update: Tensor, rows: Tensor, weight: Tensor, transposed: Tensor
    ) -> Tensor:
        context.transposed = transposed
        context.mark_dirty(update)
        return update.addmm_(rows.to(weight.dtype), weight.T)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return gradients[0], functional.linear(gradients[0], context.transposed), None, None


class LowRankLinear(nn.Module):
    """A frozen matrix plus `up @ down` (Hu et al. 2022), and a bias that is trained."""

    def __init__(self, layer: nn.Linear, rank: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight.detach().to(dtype), layer.bias
        self._transposed = self.weight.T.contiguous()
        outputs, inputs = self.weight.shape
        self.down = nn.Parameter(torch.randn(rank, inputs).to(layer.weight) / inputs**0.5)
        self.up = nn.Parameter(layer.weight.new_zeros(outputs, rank))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        update = functional.linear(functional.linear(rows, self.down), self.up, self.bias)
        outputs = _FrozenProduct.apply(update, rows, self.weight, self._transposed)
        return outputs.unflatten(0, x.shape[:-1])


class Student(nn.Module):
    def __init__(self, tower: Tower, rank: int, dtype: torch.dtype) -> None:
        """It takes `tower` apart."""
        super().__init__()
        self.tower, self._dtype = with_exact_gelu(tower), dtype
        self.size = tower.side * PATCH
        tower.head.attention.in_proj_weight.requires_grad_(False)
        for parent in list(tower.modules()):
            for name, child in parent.named_children():
                if isinstance(child, nn.Linear):
                    setattr(parent, name, LowRankLinear(child, rank, dtype))
        self._start = {name: tensor.detach().clone() for name, tensor in self.trained().items()}

    def trained(self) -> dict[str, nn.Parameter]:
        return {name: p for name, p in self.tower.named_parameters() if p.requires_grad}

    def forward(self, pixels: Tensor) -> Tensor:
        with torch.autocast(pixels.device.type, self._dtype, enabled=self._dtype != torch.float32):
            return self.tower(pixels).float()

    def updates(self) -> dict[str, Tensor]:
        """What `capnet.encoders.distilled` adds to the published tensors."""
        updates = {}
        for name, tensor in self.trained().items():
            is_factor = name.endswith((".up", ".down"))
            updates[name] = (tensor if is_factor else tensor - self._start[name]).detach().half()
        return updates
