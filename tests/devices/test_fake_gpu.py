"""The fake GPU is as strict as the other tests here rely on it to be."""

import numpy as np
import pytest
import torch

from tests.devices import mps
from tests.devices.fake_gpu import DEVICE, DeviceError
from tests.devices.support import second_device
from tests.support import ROOT


@pytest.mark.parametrize("inference", [False, True])
@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: torch.ones(2, 2) @ x,
        lambda x: torch.cat([x, torch.ones(1, 3)]),
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: torch.ones(9)[x.long()],
        lambda x: x.index_select(0, torch.tensor([0])),
        lambda x: torch.nn.Linear(3, 1)(x),
        lambda x: x.numpy(),
        np.asarray,
        lambda x: x.double(),
        lambda x: torch.nn.functional.adaptive_avg_pool2d(x[None], 2),
    ],
)
def test_it_refuses_what_a_gpu_refuses(activity, mistake, inference):
    with torch.inference_mode(inference), pytest.raises(DeviceError):
        mistake(torch.ones(2, 3, device=DEVICE))


@pytest.mark.parametrize(
    ("work", "waits"),
    [
        (lambda x: (x * torch.tensor(2.0)).softmax(1)[x[:, 0].long()], 0),
        (lambda x: torch.ones(2).to(DEVICE, non_blocking=True), 0),
        (lambda x: x.__setitem__((slice(None), 0), 5), 0),
        (lambda x: x.__setitem__(x[:, 0].long(), 5), 1),
        (lambda x: torch.ones(2).to(DEVICE), 1),
        (lambda x: x.new_tensor([1]), 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x[x > 0], 1),
        (lambda x: x.tolist(), 1),
        (lambda x: bool(x.any()), 1),
        (lambda x: x.unique(), 1),
    ],
)
def test_it_counts_where_cuda_makes_the_host_wait(activity, work, waits):
    work(torch.ones(2, 3, device=DEVICE))
    assert len(activity.waits) == waits


def test_a_copy_that_does_not_block_arrives_only_when_the_host_waits(activity):
    x = torch.ones(2, device=DEVICE)
    copy = x.to("cpu", non_blocking=True)
    assert copy.isnan().all()
    x.sum().item()
    assert copy.tolist() == [1, 1]


def test_an_operator_that_mps_lacks_fails_the_test():
    x = torch.ones(2, device=DEVICE)
    with pytest.raises(AssertionError, match="index_copy"), second_device():
        x.index_copy(0, torch.arange(2, device=DEVICE), x)


def test_the_list_for_mps_is_that_of_the_oldest_torch_allowed():
    version, operators = mps.listed()
    assert f'"torch>={version}"' in (ROOT / "pyproject.toml").read_text()
    if mps.installed_version() == version:
        assert operators == mps.in_installed_torch()
