"""Chooses the number format that a device trains fastest in."""

import torch

from poseface.training.settings import Precision


def training_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision != "auto":
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        # Tensor cores came with compute capability 7, and learnt bfloat16 with 8.
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    # Without these instructions bfloat16 is emulated, and slower than float32.
    native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32


def autocast(precision: Precision, device: torch.device) -> torch.autocast:
    dtype = training_dtype(precision, device)
    return torch.autocast(device.type, dtype, enabled=dtype != torch.float32)
