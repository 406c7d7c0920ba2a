"""From a picture of any size to its features, in ONNX's standard operators."""

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

from capnet.encoders import Encoder
from capnet.encoders.graphs import in_8_bits
from capnet.encoders.preprocessing import normalise


class ImageEncoder(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.spec, self.network = encoder.spec, encoder.network()
        if self.spec.variant.precision == "int8":
            for name, layer in list(self.network.named_modules()):
                if type(layer) is nn.Linear:
                    self.network.set_submodule(name, _Linear8(layer))
            for name, parameter in list(self.network.named_parameters()):
                if parameter.ndim > 1:
                    owner, _, attribute = name.rpartition(".")
                    layer = self.network.get_submodule(owner)
                    setattr(layer, attribute, nn.Parameter(parameter.half()))
                    register_parametrization(layer, attribute, _Widened(), unsafe=True)

    def forward(self, image: Tensor) -> Tensor:
        square = self._square(image.permute(2, 0, 1)[None].float()).round().clamp(0, 255)
        features = self.network(normalise(square.permute(0, 2, 3, 1), self.spec.preprocessing))
        return features[:, 0] if self.spec.output == "pooled" and features.ndim == 3 else features

    def _square(self, pixels: Tensor) -> Tensor:
        """With the filters that Pillow has."""
        steps = self.spec.preprocessing
        size = self.spec.variant.size or steps.size
        filters = {
            "mode": steps.interpolation.removeprefix("bi"),
            "cubic_coeff_a": -0.5,
            "antialias": 1,
            "exclude_outside": 1,
        }
        if steps.resize:  # the middle square, of which `size` / `resize` is kept
            height, width = pixels.shape[2:]
            side = torch.sym_max(1, torch.sym_min(height, width) * steps.size // steps.resize)
            rows, columns = (torch.arange(side) + (n - side) // 2 for n in (height, width))
            pixels = pixels.index_select(2, rows).index_select(3, columns)
        shape = 1, 3, size, size
        inputs = pixels, None, None, torch.tensor(shape)
        return torch.onnx.ops.symbolic("Resize", inputs, filters, dtype=pixels.dtype, shape=shape)  # type: ignore[arg-type]


class _Widened(nn.Module):
    """The few matrices that 8 bits would hurt are stored in 16."""

    def forward(self, stored: Tensor) -> Tensor:
        return stored.float()


class _Linear8(nn.Module):
    """The arithmetic of `Graph.linear`."""

    weight: Tensor
    scale: Tensor

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        weight, scale = in_8_bits(layer.weight.detach())
        self.register_buffer("weight", weight.T.contiguous())
        self.register_buffer("scale", scale)
        self.bias = layer.bias

    def forward(self, x: Tensor) -> Tensor:
        top = x.abs().amax(dim=-1, keepdim=True).clamp(min=1e-6)
        whole, step, zero = torch.onnx.ops.symbolic_multi_out(
            "DynamicQuantizeLinear",
            [x * top.reciprocal()],
            dtypes=[torch.uint8, torch.float32, torch.uint8],
            shapes=[x.shape, (), ()],
        )
        shape = *x.shape[:-1], len(self.scale)
        inputs = whole, self.weight, zero
        product = torch.onnx.ops.symbolic("MatMulInteger", inputs, dtype=torch.int32, shape=shape)
        return product.float() * (step * self.scale) * top + self.bias
