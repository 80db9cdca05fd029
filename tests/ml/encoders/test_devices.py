"""Device selection, and the sampling and precision derived from it, with mocked CUDA devices."""

from types import SimpleNamespace

import pytest
import torch

from jarua.config.settings import TrainingSettings
from jarua.errors import Refusal
from jarua.ml.encoders import devices
from jarua.ml.encoders.devices import choose_devices, configure_encoder

GB = 2**30


@pytest.fixture
def mock_cuda_devices(monkeypatch):
    """Mock two CUDA devices: 80 GB at compute capability 9.0, and 16 GB at 7.5."""
    properties = [SimpleNamespace(total_memory=80 * GB, major=9), SimpleNamespace(total_memory=16 * GB, major=7)]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: properties[device.index])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: [(9, 0), (7, 5)][index])
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90"])
    monkeypatch.setattr(devices, "_validate_device", lambda name, _: torch.device(name))


@pytest.mark.parametrize(
    ("settings", "step_gb", "expected"),
    [
        ({"device": "cpu"}, 1, (False, False)),
        ({"device": "cpu"}, 3, (True, False)),
        ({"device": "cpu", "sampling": "never", "precision": "bfloat16"}, 7, (False, True)),
        ({"device": "cuda:0"}, 20, (False, True)),
        ({"device": "cuda:0", "sampling": "always", "precision": "float32"}, 1, (True, False)),
        ({}, 20, (True, False)),
    ],
)
def test_sampling_and_precision_follow_the_weakest_device_unless_set(mock_cuda_devices, settings, step_gb, expected):
    encoder, settings = SimpleNamespace(step_bytes=step_gb * GB), TrainingSettings(**settings)
    configure_encoder(encoder, settings, choose_devices(settings))
    assert (bool(encoder.fan_out), encoder.mixed_precision) == expected


@pytest.mark.parametrize("names", [["cuda:0", "cuda:0"], ["cpu", "cuda:0"]])
def test_duplicate_or_mixed_devices_are_rejected(mock_cuda_devices, names):
    with pytest.raises(Refusal, match="List different CUDA devices"):
        choose_devices(TrainingSettings(devices=names))


def test_an_unknown_device_is_rejected_by_name():
    with pytest.raises(Refusal, match='devices contains "gpu"'):
        choose_devices(TrainingSettings(devices=["cpu", "gpu"]))


@pytest.mark.parametrize(
    ("architectures", "capabilities", "expected"),
    [
        ("sm_75 sm_86 sm_120", [(6, 1), (8, 9)], ["cuda:1"]),
        ("sm_75 sm_86 sm_120", [(7, 0), (8, 0)], ["cpu"]),
        ("sm_75 sm_90a", [(9, 0), (12, 0)], ["cuda:0"]),
        ("sm_100 compute_100", [(9, 0), (12, 0)], ["cuda:1"]),
        ("gfx90a gfx942", [(9, 0), (9, 4)], ["cuda:0", "cuda:1"]),
    ],
)
def test_auto_selects_only_devices_that_the_torch_build_supports(
    mock_cuda_devices, monkeypatch, architectures, capabilities, expected
):
    monkeypatch.setattr(torch.cuda, "get_arch_list", architectures.split)
    monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
    assert list(map(str, choose_devices(TrainingSettings()))) == expected
