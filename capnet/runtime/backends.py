"""What differs between the kinds of device. A new kind is one row in the table."""

from collections.abc import Callable
from dataclasses import dataclass

import torch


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
