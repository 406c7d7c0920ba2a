"""Kinds of device, how tensors get there, and what happens when they do not fit."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from capnet.errors import CapnetError, reason
from capnet.runtime.processes import Shard

log = logging.getLogger(__name__)

T = TypeVar("T")

_one_thread = threading.RLock()
_switching = threading.Lock()
_tf32_before: list[bool] = []


@dataclass(frozen=True, kw_only=True)
class Backend:
    count: Callable[[], int]
    free_memory: Callable[[torch.device], int]  # bytes in which a dataset may be kept
    synchronize: Callable[[torch.device], None]  # wait for all work that was queued
    # The type for training in mixed precision, if it has one.
    half_type: Callable[[torch.device], torch.dtype | None] = lambda device: None
    # Whether the host can safely go on during a copy. MPS would read from memory since freed.
    has_async_copies: bool = False
    has_fused_optimiser: bool = True
    is_thread_safe: bool = True


def _cuda_half_type(device: torch.device) -> torch.dtype:
    with torch.cuda.device(device):
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float16


def _mps_free_memory(device: torch.device) -> int:
    """A dataset takes at most half of this. Tensors from 4 GiB on have come out wrong on MPS."""
    return min(8 * 10**9, torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory())


# The best first.
BACKENDS = {
    "cuda": Backend(
        count=lambda: torch.cuda.device_count() if torch.cuda.is_available() else 0,
        free_memory=lambda device: torch.cuda.mem_get_info(device)[0],
        synchronize=lambda device: torch.cuda.current_stream(device).synchronize(),
        half_type=_cuda_half_type,
        has_async_copies=True,
    ),
    "mps": Backend(
        count=lambda: int(torch.backends.mps.is_available()),
        free_memory=_mps_free_memory,
        synchronize=lambda device: torch.mps.synchronize(),
        has_fused_optimiser=False,
        is_thread_safe=False,
    ),
    "cpu": Backend(
        count=lambda: 1,
        free_memory=lambda device: 0,  # the system's file cache does that job
        synchronize=lambda device: None,
    ),
}


def backend(device: torch.device) -> Backend:
    """Any other kind, such as `meta`, is treated like the CPU."""
    return BACKENDS.get(device.type, BACKENDS["cpu"])


def pick_device(name: str | torch.device | None = None) -> torch.device:
    """The device asked for; by default CUDA, then MPS, and the CPU if there is none that works.

    Under `torchrun`, each process takes a GPU of its own.
    """
    is_automatic = name is None or name == "auto"
    device = _present_device(_present_kinds()[0] if is_automatic else str(name))
    if failure := _failure(device):
        problem = f"torch {torch.__version__} cannot run on {device}: {failure}"
        # Processes that train together must not end up on different kinds of device.
        if not is_automatic or Shard.of_job().count > 1:
            raise CapnetError(f'{problem}. Install a build that can, or try `device="cpu"`')
        log.warning("%s. Going on with the CPU", problem)
        return torch.device("cpu")
    return device


def _present_kinds() -> list[str]:
    return [kind for kind, row in BACKENDS.items() if row.count()]


def _present_device(name: str) -> torch.device:
    if name.lower() == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    kind, _, index = name.lower().partition(":")
    count = BACKENDS[kind].count() if kind in BACKENDS else 0
    if not count or (index and not (index.isdecimal() and int(index) < count)):
        present = ", ".join(_present_kinds())
        raise CapnetError(f"device {name!r} is not available; there is {present}")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def _failure(device: torch.device) -> str | None:
    """A card that is too old for torch's build counts as available, until its first kernel."""
    try:
        with exclusive(device):
            torch.ones(2, device=device).sum().item()
    except Exception as error:  # the type depends on the driver and on torch's version
        return reason(error)
    return None


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Hold this around any work on `device`: two threads at once on MPS kill the process.

    Its holder must not wait for another thread that uses the device.
    """
    return nullcontext() if backend(device).is_thread_safe else _one_thread


@contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """By default, cuDNN rounds the fp32 inputs of convolutions and RNNs to 10 bits.

    Its switch is one for the whole process, so the last thread to leave puts it back.
    """
    if device.type != "cuda":
        yield
        return
    with _switching:
        _tf32_before.append(torch.backends.cudnn.allow_tf32)
        torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        with _switching:
            torch.backends.cudnn.allow_tf32 = _tf32_before.pop()


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """True fp32: autocast and TF32 are both off inside."""
    kind = device.type
    is_mixed = torch.amp.is_autocast_available(kind) and torch.is_autocast_enabled(kind)
    with torch.autocast(kind, enabled=False) if is_mixed else nullcontext(), without_tf32(device):
        yield


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy to CUDA does not make the host wait."""
    if not (tensor.is_cpu and backend(device).has_async_copies):
        return tensor.to(device)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def indices(numbers: Sequence[int], device: torch.device) -> Tensor:
    """For indexing on `device`. Indexing with the list itself would make the host wait."""
    return to_device(torch.tensor(numbers, dtype=torch.long), device)


def to_host(*tensors: Tensor) -> list[Tensor]:
    """Copy tensors of one device to the CPU, with one wait for all of them."""
    device = tensors[0].device
    if not backend(device).has_async_copies:
        return [tensor.cpu() for tensor in tensors]
    copies = [tensor.to("cpu", non_blocking=True) for tensor in tensors]
    backend(device).synchronize(device)
    return copies


def fits(work: Callable[[], object], *, last_try: bool) -> bool:
    """Run `work`, and say whether the device's memory was enough for it."""
    try:
        work()
    except RuntimeError as error:
        if "out of memory" not in str(error):  # only CUDA has a type for it
            raise
    else:
        return True
    # Out here the traceback is gone, and with it the failed attempt's tensors.
    torch.cuda.empty_cache()
    if last_try:
        raise CapnetError('the device has too little free memory for one photo. Try `device="cpu"`')
    return False


def in_halves(work: Callable[[Tensor], T], batch: Tensor) -> list[T]:
    """`work` on all of `batch`, or if memory runs out on its halves, and so on."""
    results: list[T] = []
    if fits(lambda: results.append(work(batch)), last_try=len(batch) == 1):
        return results
    return [result for half in batch.chunk(2) for result in in_halves(work, half)]
