"""Detection of the CUDA devices that the installed torch build supports."""

import re

import torch


def list_usable_cuda_devices() -> list[torch.device]:
    """Return the supported CUDA devices. torch also counts unsupported ones, which fail only at the first kernel."""
    indices = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    return [
        torch.device("cuda", index)
        for index in indices
        if _supports_compute_capability(torch.cuda.get_device_capability(index))
    ]


def _supports_compute_capability(capability: tuple[int, int]) -> bool:
    """Return whether torch was built with code that runs on a device of compute `capability` (major, minor).

    Machine code (`sm_86`) also runs on later minor versions of its major version, and PTX on all later versions.
    """
    architectures = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    if not architectures:  # a ROCm build has neither `sm_` nor `compute_` architectures
        return True
    return any(
        (int(major), int(minor)) <= capability and (code_type == "compute" or int(major) == capability[0])
        for code_type, major, minor in architectures
    )
