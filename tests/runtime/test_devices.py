import pytest
import torch

from capnet import CapnetError
from capnet.runtime.devices import pick_device, without_tf32


@pytest.mark.parametrize(
    ("gpus", "mps", "kind"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_the_best_device_present_is_picked(monkeypatch, gpus, mps, kind):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))  # it works
    assert pick_device().type == kind
    assert pick_device("cpu").type == "cpu"


@pytest.mark.parametrize("name", ["gpu", "cuda:99", "cpu:x", ""])
def test_an_absent_device_is_refused(name):
    with pytest.raises(CapnetError, match="not available"):
        pick_device(name)


def test_tf32_is_off_until_the_last_user_leaves_and_is_then_as_it_was(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    first, second = (without_tf32(torch.device("cuda")) for _ in range(2))
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert not torch.backends.cudnn.allow_tf32
    second.__exit__(None, None, None)
    assert torch.backends.cudnn.allow_tf32
