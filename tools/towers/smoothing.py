"""The centre and spread of each layer's outputs, which make a tower round better in 8 bits."""

import torch
from torch import Tensor

from capnet.encoders.distilled import READERS
from capnet.encoders.siglip import Tower

_LEAST_SIZE = 0.01  # of a channel, as a share of its token's largest


@torch.no_grad()
def smoothing(tower: Tower, pixels: Tensor) -> dict[str, Tensor]:
    """Updates that share each channel's size evenly between its values and its weights."""
    updates: dict[str, Tensor] = {}
    hooks = []
    for number, block in enumerate(tower.layers):
        for name, readers in READERS.items():
            layers = [block.get_submodule(reader) for reader in readers]
            weights = torch.cat([layer.get_parameter("weight") for layer in layers])

            def measure(
                _: object,
                inputs: tuple[Tensor],
                layer: str = f"layers.{number}.{name}",
                weights: Tensor = weights,
            ) -> None:
                centre, spread = _statistics(inputs[0].flatten(0, 1), weights)
                updates.update({f"{layer}.centre": centre.half(), f"{layer}.spread": spread.half()})

            hooks.append(layers[0].register_forward_pre_hook(measure))
    tower(pixels)
    for hook in hooks:
        hook.remove()
    return updates


def _statistics(tokens: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    centre = tokens.mean(dim=0)
    levelled = (tokens - centre) / (tokens - centre).abs().amax(dim=1, keepdim=True)
    size = levelled.pow(4).mean(dim=0).pow(0.25) + _LEAST_SIZE
    spread = (size / weights.norm(dim=0).clamp(min=1e-6)).sqrt()
    return centre, spread / spread.median()
