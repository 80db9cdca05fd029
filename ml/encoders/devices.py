"""Selection of the training devices, and of the sampling and precision that they support."""

import torch

from jarua.config.settings import TrainingSettings
from jarua.errors import Refusal
from jarua.ml.core.cuda import list_usable_cuda_devices
from jarua.ml.encoders.base import Encoder

MAX_CPU_STEP_BYTES = 2 * 2**30
"""The memory limit of a training step on a CPU. It is constant, so that results do not depend on the machine."""
MAX_CUDA_MEMORY_FRACTION = 0.7


def choose_devices(settings: TrainingSettings) -> list[torch.device]:
    """Return the devices that `settings` selects, or the CPU. Raise `Refusal` for an unusable device or combination."""
    if settings.devices:
        devices = [_validate_device(name, "training.devices contains") for name in settings.devices]
    elif settings.device == "auto":
        devices = list_usable_cuda_devices()
    else:
        devices = [_validate_device(settings.device, "training.device is")]
    are_cpus = all(device.type == "cpu" for device in devices)
    are_distinct_cuda_devices = len({device for device in devices if device.type == "cuda"}) == len(devices)
    if len(devices) > 1 and not are_cpus and not are_distinct_cuda_devices:
        raise Refusal(f"training.devices is {settings.devices}. List different CUDA devices, or only cpu.")
    return devices or [torch.device("cpu")]


def configure_encoder(encoder: Encoder, settings: TrainingSettings, devices: list[torch.device]) -> None:
    """Set `encoder.fan_out` and `encoder.mixed_precision`. "auto" settings follow the weakest of `devices`."""
    cuda_properties = [torch.cuda.get_device_properties(device) for device in devices if device.type == "cuda"]
    fits_in_memory = encoder.step_bytes <= min(
        (MAX_CUDA_MEMORY_FRACTION * properties.total_memory for properties in cuda_properties),
        default=MAX_CPU_STEP_BYTES,
    )
    is_sampled = settings.sampling == "always" or (settings.sampling == "auto" and not fits_in_memory)
    encoder.fan_out = settings.fan_out if is_sampled else None
    has_bfloat16 = min((properties.major for properties in cuda_properties), default=0) >= 8
    encoder.mixed_precision = settings.precision == "bfloat16" or (settings.precision == "auto" and has_bfloat16)


def _validate_device(name: str, message_prefix: str) -> torch.device:
    """Return the device `name`, or raise a `Refusal` that starts with `message_prefix` if torch cannot use it."""
    try:
        return torch.ones(1, device=name).device  # filling the tensor runs a kernel
    except RuntimeError, AssertionError:
        raise Refusal(
            f'{message_prefix} "{name}", which torch cannot use here. Use cpu, or remove the setting.'
        ) from None
