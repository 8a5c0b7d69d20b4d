"""Choosing between the CPU and a GPU."""

import functools
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from recorder.console import say
from torcs_sim.errors import DriveError, require_known

GPU_NODES = "/dev/nvidiactl", "/dev/dxg"  # of Linux and of WSL


class Cuda(NamedTuple):
    present: bool  # torch sees a GPU
    usable: bool
    description: str  # the GPU, or why there is none to use


def find_cuda() -> Cuda:
    if not any(Path(node).exists() for node in GPU_NODES):  # importing torch takes seconds
        return Cuda(False, False, "there is no NVIDIA GPU, or it has no driver")
    import torch

    with warnings.catch_warnings(action="ignore"):  # they say the same, in many lines
        if not torch.cuda.is_available():
            build = f"is built for CUDA {torch.version.cuda}" if torch.version.cuda else "is built without CUDA"
            return Cuda(False, False, f"torch {torch.__version__}, which {build}, finds no GPU")
        name, capability = torch.cuda.get_device_name(), torch.cuda.get_device_capability()
    gpu, built_for = f"{name} (sm_{capability[0]}{capability[1]})", torch.cuda.get_arch_list()
    if any_runs_on(built_for, capability):
        return Cuda(True, True, gpu)
    return Cuda(True, False, f"torch {torch.__version__} cannot run {gpu}, only {', '.join(built_for)}")


def any_runs_on(architectures: Sequence[str], capability: tuple[int, int]) -> bool:
    """CUDA's rule: machine code (sm_) runs on later GPUs of its own major version, and PTX (compute_) on all later
    ones. The suffix `a` ties either to one version, and `f` to one major version."""
    for kind, major, minor, suffix in re.findall(r"(sm|compute)_(\d+)(\d)([af]?)", " ".join(architectures)):
        oldest = int(major), int(minor)
        newest = oldest if suffix == "a" else (oldest[0], 9) if kind == "sm" or suffix else capability
        if oldest <= capability <= newest:
            return True
    return False


def choose_device(wanted: str) -> str:
    require_known("device", wanted, ("auto", "cpu", "cuda"))
    if wanted == "cpu":
        return "cpu"
    cuda = find_cuda()
    if wanted == "cuda" and not cuda.usable:
        raise DriveError(f"{cuda.description}: use --device cpu, or install NVIDIA's driver and a torch for your GPU")
    if cuda.present and not cuda.usable:
        _say_once(f"Using the CPU: {cuda.description}")
    return "cuda" if cuda.usable else "cpu"


_say_once = functools.cache(say)
