import hashlib
import io
from types import SimpleNamespace

import safetensors.torch
import torch

from capnet.encoders import describe, tower_files, weights
from capnet.encoders.tower_files import IMAGE, SIGLIP_1
from capnet.storage.files import file_digest


def test_a_downloaded_tower_is_hashed_once(monkeypatch, tmp_path):
    content = safetensors.torch.save({f"{IMAGE}.weight": torch.ones(4)})
    tower_files._copy_tensors(io.BytesIO(content), tower := io.BytesIO(), IMAGE, "")
    pinned = SIGLIP_1._replace(towers={IMAGE: hashlib.sha256(tower.getvalue()).hexdigest()})
    monkeypatch.setitem(tower_files.PUBLISHED, pinned.repo, pinned)
    hub = SimpleNamespace(open=lambda *_, **__: io.BytesIO(content))
    monkeypatch.setattr("huggingface_hub.HfFileSystem", lambda **_: hub)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(weights, "local_copy", lambda *_: None)
    monkeypatch.setattr(weights, "_SLOW_TO_HASH", 1)
    hashed = []
    for module in (tower_files, weights):
        monkeypatch.setattr(module, "file_digest", lambda p: hashed.append(p) or file_digest(p))

    for _ in range(2):
        assert weights.locate(describe("siglip").weights, IMAGE).read_bytes() == tower.getvalue()
    assert len(hashed) == 1
