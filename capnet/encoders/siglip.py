"""The image tower of SigLIP base/16 (Zhai et al. 2023)."""

from __future__ import annotations

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from capnet.encoders.spec import Architecture, Preprocessing, fill

_PREPROCESSING = Preprocessing(
    size=224, resize=None, interpolation="bicubic", mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5)
)


class _Pooled(nn.Module):
    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, pixels: Tensor) -> Tensor:
        return self.tower(pixel_values=pixels).pooler_output


def _build(tensors: Mapping[str, Tensor], preprocessing: Preprocessing) -> nn.Module:
    from transformers import SiglipVisionConfig, SiglipVisionModel

    with torch.device("meta"):
        model = SiglipVisionModel(SiglipVisionConfig())  # the defaults are base/16 at 224 pixels
    tower = getattr(model, "vision_model", model)  # older transformers nest the tower
    fill(tower, {name.removeprefix("vision_model."): t for name, t in tensors.items()})
    # The one buffer that weights files leave out.
    tower.embeddings.position_ids = torch.arange(tower.embeddings.num_positions)[None]
    return _Pooled(model)


SIGLIP = Architecture(
    dim=768,
    default_weights=lambda: "google/siglip-base-patch16-224",
    preprocessing=lambda sha256, config: _PREPROCESSING,
    build=_build,
)
