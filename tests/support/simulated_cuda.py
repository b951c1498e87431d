"""A CUDA device without a GPU, for finding tensors that are on the wrong side.

Its tensors report `cuda:0` and compute on the CPU. Like a real one, it refuses to mix them with the
host's. It changes torch for good, so it belongs in a process of its own. It shows nothing of
kernels, NCCL, memory or speed.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU, HOST = torch.device("cuda:0"), torch.device("cpu")
_STAND_IN = torch.device("meta")
"""What its tensors report during a backward pass, in which autograd would ask CUDA for streams."""
_TAKE_HOST_INDICES = {"index", "index_put", "index_put_", "_index_put_impl_"}
_reported = [GPU]
operations = set()
"""The name and the type of each that has run on the device."""


class DeviceTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device=GPU, dispatch_device=True, **layout
        )
        tensor.on_host = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, list(args), dict(kwargs or {}))

    @property
    def is_cpu(self):
        return False

    def backward(self):
        _reported.append(_STAND_IN)
        try:
            torch.autograd.backward(self)
        finally:
            _reported.pop()

    def numpy(self, *, force=False):
        if force:
            return self.on_host.clone().numpy()
        raise TypeError("A tensor on cuda:0 must be copied to the host before numpy can have it.")

    def tolist(self):
        return self.on_host.tolist()

    def __reduce_ex__(self, protocol):
        return self.on_host.__reduce_ex__(protocol)

    def __repr__(self):
        return f"cuda:0 {self.on_host!r}"


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if isinstance(leaf, torch.Tensor)]


def _lands_on_the_device(name, args, kwargs):
    if kwargs.get("device") is not None:
        return kwargs["device"].type != HOST.type
    if name == "copy_":
        return isinstance(args[0], DeviceTensor)
    if not any(isinstance(each, DeviceTensor) for each in _tensors(args, kwargs)):
        return False
    bound = _tensors(args[0], args[2:]) if name in _TAKE_HOST_INDICES else _tensors(args, kwargs)
    if any(each.ndim and not isinstance(each, DeviceTensor) for each in bound):
        raise RuntimeError(f"{name} was given tensors on two devices, cuda:0 and cpu.")
    return True


def _dispatch(operator, args, kwargs):
    if (name := operator.overloadpacket.__name__) == "device":
        return _reported[-1]
    if not _lands_on_the_device(name, args, kwargs):
        return operator(*_unwrapped(args), **_unwrapped(kwargs))
    if kwargs.get("generator"):
        raise RuntimeError(f"{name} was given the host's generator for a tensor on cuda:0.")
    wrappers = {id(t.on_host): t for t in _tensors(args, kwargs) if isinstance(t, DeviceTensor)}
    args, kwargs = _unwrapped(args), _unwrapped(kwargs)
    if kwargs.get("device") is not None:
        kwargs["device"] = HOST
    if name in ("_softmax", "_log_softmax") and args[2]:  # Only CUDA widens as it goes.
        args = [args[0].float(), args[1], False]
    result = operator(*args, **kwargs)
    operations.update((name, each.dtype) for each in _tensors(result))
    return tree_map_only(
        torch.Tensor, lambda t: wrappers[id(t)] if id(t) in wrappers else DeviceTensor(t), result
    )


def _unwrapped(tree):
    return tree_map_only(DeviceTensor, lambda tensor: tensor.on_host, tree)


class _EveryOperation(TorchDispatchMode):
    """It also sees those that make a tensor from nothing."""

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _dispatch(operator, list(args), dict(kwargs or {}))


def prepare_torch():
    torch._C._ensureCUDADeviceGuardSet()
    torch._C._set_only_lift_cpu_tensors(True)
    torch.utils.backend_registration._setup_privateuseone_for_python_backend("unused")
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    torch.autograd.set_multithreading_enabled(False)
    torch.backends.cudnn.enabled = False


@contextmanager
def simulated_cuda(generation, free_bytes):
    """Generation 8 trains in bfloat16, and 7 in float16."""
    operations.clear()
    with (
        patch.multiple(
            torch.cuda,
            _lazy_init=lambda: None,
            current_device=lambda: 0,
            device_count=lambda: 1,
            get_device_capability=lambda device=None: (generation, 5),
            is_available=lambda: True,
            is_bf16_supported=lambda **_: generation >= 8,
            is_current_stream_capturing=lambda: False,
            mem_get_info=lambda device=None: (free_bytes, free_bytes),
        ),
        patch.object(torch.Tensor, "pin_memory", lambda tensor: tensor),
        _EveryOperation(),
    ):
        yield GPU
