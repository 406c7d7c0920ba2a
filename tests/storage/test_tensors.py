import shutil

import pytest
import torch

import capnet
from capnet.storage.tensors import read_tensors, write_tensors


def test_tensors_and_notes_come_back_as_written(tmp_path):
    tensors = {
        "scalar": torch.tensor(3),
        "empty": torch.zeros(0, 4),
        "flags": torch.tensor([True, False]),
        "half": torch.randn(3, 5).bfloat16().T,
    }
    write_tensors(tmp_path / "a.safetensors", "test", 1, tensors, {"epoch": 2})
    read, notes = read_tensors(tmp_path / "a.safetensors", "test", 1)
    assert len(notes.pop("checksum")) == 16
    assert notes == {"epoch": 2, "version": 1}
    assert all(torch.equal(read[name], tensor) for name, tensor in tensors.items())


@pytest.mark.parametrize("place", [0.3, 0.6, 0.99])
def test_a_model_with_one_wrong_bit_is_refused(trained, tmp_path, place):
    path = shutil.copytree(trained.folder, tmp_path / "run") / "model.safetensors"
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= 1
    path.write_bytes(content)
    with pytest.raises(capnet.CapnetError, match=r"model\.safetensors: damaged"):
        capnet.Captioner.load(path.parent)
