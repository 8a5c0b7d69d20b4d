import pytest
import torch

from feature_cache import devices
from torcs_sim.errors import DriveError

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]


@pytest.mark.parametrize(
    ("architectures", "runs", "does_not"),
    [
        (CUDA_13, [(7, 5), (8, 9), (10, 3), (12, 1)], [(6, 1), (7, 0), (11, 0), (13, 0)]),
        (["sm_80", "compute_80"], [(8, 0), (13, 0)], [(7, 5)]),
        (["sm_90a", "compute_100f"], [(9, 0), (10, 3)], [(9, 1), (12, 0)]),
    ],
)
def test_code_runs_on_the_gpus_that_cuda_says(architectures, runs, does_not):
    assert [each for each in runs + does_not if devices.any_runs_on(architectures, each)] == runs


def test_a_gpu_that_torch_cannot_run_is_passed_over(monkeypatch, capsys):
    """The driver's answers are played, since few machines have such a card."""
    monkeypatch.setattr(devices, "GPU_NODES", ["/"])
    answers = {"is_available": True, "get_device_name": "GTX 1080", "get_arch_list": CUDA_13}
    answers["get_device_capability"] = 6, 1
    for name in answers:
        monkeypatch.setattr(torch.cuda, name, lambda name=name: answers[name])
    assert devices.choose_device("auto") == "cpu"
    assert "cannot run GTX 1080 (sm_61)" in capsys.readouterr().err
    with pytest.raises(DriveError, match=r"sm_61.*--device cpu"):
        devices.choose_device("cuda")
    answers["get_device_capability"] = 8, 9
    assert devices.choose_device("auto") == "cuda"
