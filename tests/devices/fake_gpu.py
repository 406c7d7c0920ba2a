"""A second device, for machines that have none. It computes on the CPU, and is as strict as a GPU.

It raises when its tensors meet the CPU's or reach NumPy, and for what MPS refuses: float64, uneven
adaptive pooling, and two threads at once. It counts where CUDA would make the host wait.

It takes the name of torch's `lazy` device, which has autograd in every build but no kernels. Its
tensors are a subclass that wraps a CPU tensor, and they come from kernels registered for that name.
So it works in every thread, and costs the CPU's own tensors nothing.
"""

import threading
import time
import traceback
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import torch

aten = torch.ops.aten

DEVICE, CPU = torch.device("lazy"), torch.device("cpu")

_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_FACTORIES = (
    "_to_copy arange arange.start arange.start_step empty.memory_format empty_strided eye eye.m "
    "full ones rand randn scalar_tensor zeros"
).split()
_COPIES = (aten._to_copy, aten.copy_)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
# Their result is a number, or has a shape that depends on values.
_READ_VALUES = {
    aten._local_scalar_dense,
    aten._unique2,
    aten.bincount,
    aten.equal,
    aten.is_nonzero,
    aten.isin,
    aten.item,
    aten.masked_select,
    aten.nonzero,
    aten.repeat_interleave,
    aten.unique_consecutive,
    aten.unique_dim,
}
_POOLING = (aten._adaptive_avg_pool2d, aten.adaptive_avg_pool2d)


class DeviceError(RuntimeError):
    pass


class Activity:
    """What the device has been asked to do."""

    def __init__(self):
        self.operators = set()
        self.waits = []  # the operator and the line of capnet for each
        self.pause = 0.0  # seconds in each operator, to give other threads their chance
        self._downloads = []  # copies that have begun: their place on the host, and their values
        self._running = threading.RLock()

    def wait(self, cause):
        frames = [frame for frame, _ in traceback.walk_stack(None)]
        ours = (f for f in frames if f.f_globals.get("__name__", "").startswith("capnet."))
        frame = next(ours, frames[-1])
        self.waits.append(f"{cause} at {Path(frame.f_code.co_filename).name}:{frame.f_lineno}")
        while self._downloads:
            place, values = self._downloads.pop()
            place.copy_(values)

    def download_later(self, place):
        """Until the host has waited, a copy that does not block holds nonsense."""
        self._downloads.append((place, place.clone()))
        place.fill_(torch.nan if place.is_floating_point() else 1)

    @contextmanager
    def running(self, operator):
        if not self._running.acquire(blocking=False):
            raise DeviceError(f"{operator}: another thread is using the device")
        try:
            if self.pause:
                time.sleep(self.pause)
            self.operators.add(operator)
            yield
        finally:
            self._running.release()


activity = Activity()


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        if inner.dtype == torch.float64:
            raise DeviceError("the device has no float64")
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        # A view of an ordinary tensor is an ordinary one, even in inference mode.
        with torch.inference_mode(inner.is_inference()):
            tensor = torch.Tensor._make_wrapper_subclass(
                cls, inner.shape, dtype=inner.dtype, device=DEVICE, **layout
            )
        tensor.inner = inner
        return tensor

    def __repr__(self):
        return f"DeviceTensor({self.inner!r})"

    def __setitem__(self, index, value):
        """For CUDA, torch makes a number into a tensor on the host."""
        value = value if torch.is_tensor(value) else torch.tensor(value, dtype=self.dtype)
        super().__setitem__(index, value)

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        raise DeviceError("a tensor on the device cannot become an array")

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _run(operator, *args, **kwargs or {})


def _run(operator, *args, **kwargs):
    if _is_composite(operator):  # inference mode leaves it to the device to take these apart
        return operator._op_dk(_COMPOSITE, *args, **kwargs)
    tensors = []  # all those given
    inner_args = _on_host(args, tensors)
    inner_kwargs = {name: _on_host(value, tensors) for name, value in kwargs.items()}
    with activity.running(operator):
        _check(operator, args, [tensor for tensor in tensors if not _is_ours(tensor)])
        result = operator(*inner_args, **inner_kwargs)
        if operator.overloadpacket in _COPIES and not _note_copy(operator, args, kwargs, result):
            return result
    if operator is aten.transpose_.default:  # the wrapper's own shape must follow
        with torch._C._DisableTorchDispatch(), torch._C._PreserveDispatchKeyGuard():
            torch._C._set_meta_in_tls_dispatch_include(True)
            operator(*args)
    return _on_device(result, tensors)


@cache
def _is_composite(operator):
    return operator.has_kernel_for_dispatch_key(_COMPOSITE)


def _is_ours(value):
    return isinstance(value, DeviceTensor)


def _on_host(value, tensors):
    if isinstance(value, list | tuple):
        return [_on_host(item, tensors) for item in value]
    if isinstance(value, torch.Tensor):
        tensors.append(value)
        return value.inner if _is_ours(value) else value
    return CPU if isinstance(value, torch.device) else value


def _on_device(value, given):
    """An operator that works in place returns the very tensor that it was given."""
    if isinstance(value, list | tuple):
        return type(value)(_on_device(item, given) for item in value)
    if not isinstance(value, torch.Tensor):
        return value
    same = [tensor for tensor in given if _is_ours(tensor) and tensor.inner is value]
    return same[0] if same else DeviceTensor(value)


def _check(operator, args, on_host):
    kind = operator.overloadpacket
    if kind in _INDEXING and _is_ours(args[0]):
        # Indices, and a single value to write, are sent over. A mask is first counted.
        index = [tensor for tensor in args[1] if tensor is not None]
        if on_host or any(tensor.dtype == torch.bool for tensor in index):
            activity.wait(operator)
        on_host = [tensor for tensor in on_host if not any(tensor is i for i in index)]
    # A single number on the host may be read, but not written.
    is_stray = (t.ndim or (t is args[0] and operator._schema.is_mutable) for t in on_host)
    if kind not in _COPIES and any(is_stray):
        raise DeviceError(f"{operator}: expected all tensors to be on the same device")
    if kind in _READ_VALUES:
        activity.wait(operator)
    if kind in _POOLING and any(a % b for a, b in zip(args[0].shape[-2:], args[1], strict=True)):
        raise DeviceError(f"{operator}: input sizes must be divisible by output sizes")


def _note_copy(operator, args, kwargs, result):
    """Whether the copy's result is on the device."""
    if operator.overloadpacket is aten.copy_:
        source, target, blocks = args[1], args[0].device, not any(args[2:])
    else:
        source, blocks = args[0], not kwargs.get("non_blocking")
        target = kwargs.get("device") or source.device
    if source.device.type != target.type:
        if blocks:
            activity.wait(f"copy to {target.type}")
        elif target.type == "cpu":
            activity.download_later(result)
    return target.type == DEVICE.type


_library = torch.library.Library("aten", "IMPL")
for _name in _FACTORIES:
    _packet, _, _overload = _name.partition(".")
    _operator = getattr(getattr(aten, _packet), _overload or "default")
    _library.impl(_operator, partial(_run, _operator), "Lazy")
