"""SigLIP's text tower, which puts a sentence into the same space as the photos.

Its result is the last of 64 tokens. It also attends to the padding, so that cannot be left out.
"""

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from capnet.encoders import graphs, siglip_graph, weights
from capnet.encoders.siglip import EPSILON, Block, tower_tensors
from capnet.encoders.spec import fill
from capnet.encoders.tower_files import SIGLIP_1, SIGLIP_2, TEXT, Published
from capnet.errors import CapnetError
from capnet.runtime.devices import exclusive, to_device
from capnet.storage.downloads import hub_file
from capnet.storage.encoder_spec import EncoderSpec

_LENGTH = 64
_ACCELERATOR_BATCH = 16


def tokenizer_file(published: Published = SIGLIP_1) -> Path:
    return hub_file(published.repo, "tokenizer.json", published.revision)


def load_tokenizer(is_siglip_2: bool = False) -> Any:
    from tokenizers import Tokenizer

    path, padding = (tokenizer_file(SIGLIP_2), 0) if is_siglip_2 else (tokenizer_file(), 1)
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.enable_padding(length=_LENGTH, pad_id=padding)
    tokenizer.enable_truncation(_LENGTH)
    return tokenizer


class TextTower(nn.Module):
    def __init__(self, width: int = 768, depth: int = 12, tokens: int = 32000) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(tokens, width)
        self.position_embedding = nn.Embedding(_LENGTH, width)
        self.layers: Any = nn.ModuleList(Block(width) for _ in range(depth))
        self.final_layer_norm = nn.LayerNorm(width, EPSILON)
        self.head = nn.Linear(width, width)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.token_embedding(ids) + self.position_embedding.weight  # [texts, length, width]
        for block in self.layers:
            x = block.transform(block.attend(x, None)[0])
        return self.head(self.final_layer_norm(x[:, -1]))

    @torch.no_grad()
    def graph(self) -> bytes:
        g = graphs.Graph()
        ids = g.input("ids", np.int64, [_LENGTH])
        x = g.floats(g("Gather", self.token_embedding.weight.half(), ids))
        x = g("Add", x, self.position_embedding.weight[None])
        for block in self.layers:
            x, _ = siglip_graph.attend(g, block, x, "")
            x = g("Gather", x, [-1], axis=1) if block is self.layers[-1] else x
            x = siglip_graph.transform(g, block.layer_norm2, block.mlp, x)
        x = g("MatMul", g.normalise(self.final_layer_norm, x), self.head.weight.T)
        return g.finish(g("Reshape", g("Add", x, self.head.bias), [-1]))


class TextEncoder:
    """Sentences to vectors. Any number of threads may call it."""

    def __init__(self, spec: EncoderSpec, device: torch.device) -> None:
        self._spec, self._device = spec, device
        self._is_siglip_2 = spec.weights.sha256 == SIGLIP_2.sha256
        self._loading = threading.Lock()

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        with exclusive(self._device):
            with self._loading:
                tokenizer, runner = self._parts
            if self._is_siglip_2:  # it learnt from lower case, but its tokenizer keeps capitals
                texts = [text.lower() for text in texts]
            ids = np.array([tokenizer.encode(text).ids for text in texts], np.int64)
            if self._device.type == "cpu":
                return np.array([runner.run(None, {"ids": row})[0] for row in ids])
            return self._in_batches(runner, ids)

    @torch.inference_mode()
    def _in_batches(self, tower: TextTower, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        """All of one size, because kernels round differently at different sizes."""
        padded = np.pad(ids, ((0, -len(ids) % _ACCELERATOR_BATCH), (0, 0)))
        batches = to_device(torch.from_numpy(padded), self._device).split(_ACCELERATOR_BATCH)
        return torch.cat([tower(batch) for batch in batches])[: len(ids)].cpu().numpy()

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        tokenizer = load_tokenizer(self._is_siglip_2)
        if self._device.type != "cpu":
            return tokenizer, self._tower().to(self._device)
        name = f"siglip_text-{self._spec.weights.sha256[:16]}"
        return tokenizer, graphs.open_graph(name, lambda: self._tower().graph())

    def _tower(self) -> TextTower:
        path = weights.locate(self._spec.weights, TEXT)
        with torch.device("meta"):
            tower = TextTower(tokens=256000) if self._is_siglip_2 else TextTower()
        try:
            fill(tower, tower_tensors(weights.read_state_dict(path), TEXT))
        except ValueError as error:
            raise CapnetError(f"{path}: no SigLIP text tower: {error}") from error
        return tower.eval()
