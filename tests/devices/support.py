"""capnet on the fake GPU."""

from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

from capnet.runtime.devices import BACKENDS, Backend
from tests.devices import fake_gpu, mps

NAME = fake_gpu.DEVICE.type

# torch uses these for CUDA and the fake GPU. For MPS it draws a mask and multiplies.
_NOT_SENT_TO_MPS = {"native_dropout", "native_dropout_backward"}
_ROW = Backend(
    count=lambda: 1,
    free_memory=lambda device: 10**9,
    synchronize=lambda device: fake_gpu.activity.wait("synchronize"),
    has_async_copies=True,
    has_fused_optimiser=False,
    is_thread_safe=False,
)


@contextmanager
def second_device(**changes):
    """The fake GPU is a row of the table. At the end, MPS must have every operator that it ran."""
    activity = fake_gpu.Activity()
    with (
        mock.patch.dict(BACKENDS, {NAME: replace(_ROW, **changes)}),
        mock.patch.object(fake_gpu, "activity", activity),
    ):
        yield activity
    used = {operator.name().removeprefix("aten::") for operator in activity.operators}
    missing = (used - _NOT_SENT_TO_MPS) & mps.listed()[1]
    assert not missing, f"MPS does not have {sorted(missing)}"


@contextmanager
def waits_in(owner, method):
    """A list with, for each call of that method, the times that the host waited in it."""
    calls, original = [], getattr(owner, method)

    def counted(*arguments, **keywords):
        before = len(fake_gpu.activity.waits)
        result = original(*arguments, **keywords)
        calls.append(fake_gpu.activity.waits[before:])
        return result

    with mock.patch.object(owner, method, counted):
        yield calls
