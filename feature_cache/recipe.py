"""All that decides a frame's features. It is the cache's key, and a run's record of its encoder."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from feature_cache.config import MachineConfig
from feature_cache.devices import choose_device
from torcs_sim.errors import DriveError, require_known


class Backbone(NamedTuple):
    hub_repository: str
    stages: int  # of the ResNet's four


class OwnBackbone(NamedTuple):
    module: Any
    weights_sha256: str
    graph_sha256: str  # so that a change to its code is a change to the cache's key


BACKBONES: dict[str, Any] = {
    "resnet18": Backbone("timm/resnet18.tv_in1k", 2),
    "resnet50": Backbone("timm/resnet50.a1_in1k", 3),
}
DAY_S = 86_400
WEIGHTS_FILE = "model.safetensors"
INPUT_SIZES = {**dict.fromkeys(("half", "horizon", "soft"), (55, 100)), "full": (110, 200)}
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CALIBRATION = Path(__file__).with_name("calibration.jpg")
RUNTIMES = {"cuda": ("torch",), "cpu": ("torch", "onnxscript", "onnxruntime")}  # all that export or run the model
INT8_CPU_FLAGS = {"avx512_vnni", "avx_vnni", "asimddp"}


@dataclass(frozen=True)
class Recipe:
    backbone: str
    resolution: str
    weights_sha256: str
    precision: str
    device: str
    runtime: str
    preprocessing: str
    calibration_sha256: str | None
    weights: Path | None = field(compare=False)  # where they lie on this machine, unless a user's module holds them

    def describe(self) -> dict[str, str | None]:
        return {name: value for name, value in asdict(self).items() if name != "weights"}

    @property
    def key(self) -> str:
        digest = hashlib.sha256(json.dumps(self.describe(), sort_keys=True).encode()).hexdigest()
        return f"{self.backbone}-{self.resolution}-{self.precision}-{digest[:16]}"

    def __str__(self) -> str:
        return f"{self.backbone} at {self.resolution} resolution, {self.precision} on the {self.device}"


def make_recipe(backbone: str, resolution: str, machine: MachineConfig) -> Recipe:
    require_known("backbone", backbone, BACKBONES)
    require_known("resolution", resolution, INPUT_SIZES)
    require_known("precision", machine.precision, ("auto", "int8", "fp32"))
    device, precision = choose_device(machine.device), machine.precision
    if precision == "auto":
        precision = "int8" if device == "cpu" and INT8_CPU_FLAGS & _cpu_flags() else "fp32"
    if device == "cuda" and precision == "int8":
        raise DriveError("int8 features run on the CPU only: add --device cpu, or leave --precision out")
    if isinstance(chosen := BACKBONES[backbone], OwnBackbone):
        weights, weights_sha256, layers = None, chosen.weights_sha256, f"graph {chosen.graph_sha256}"
    elif (weights := machine.weights or _download(chosen.hub_repository)).is_file():
        weights_sha256, layers = _sha256(weights), f"{chosen.stages} stages"
        if not machine.weights:
            _require_as_downloaded(weights, weights_sha256)
    else:
        raise DriveError(f"there is no weights file {weights}: correct --weights, or leave it out to download them")
    return Recipe(
        backbone=backbone,
        resolution=resolution,
        weights_sha256=weights_sha256,
        precision=precision,
        device=device,
        runtime=", ".join(f"{library} {version(library)}" for library in RUNTIMES[device]),
        preprocessing=(
            f"RGB, area-resized to {INPUT_SIZES[resolution]}, mean {IMAGENET_MEAN}, std {IMAGENET_STD}; "
            f"{layers}; float16, channels last"
        ),
        calibration_sha256=_sha256(CALIBRATION) if precision == "int8" else None,
        weights=weights,
    )


def cached_weights(repository: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    return Path(cached) if isinstance(cached := try_to_load_from_cache(repository, WEIGHTS_FILE), str) else None


def _download(repository: str) -> Path:
    """The hub is contacted only if the weights are not on this machine yet."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    if cached := cached_weights(repository):
        return cached
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # its retries would bury the one line below
    # A timeout that is set to "never", as for slow mirrors, overflows the poll that httpcore2 connects with.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, DAY_S)
    try:
        # This fails at once, where a download retries for long.
        get_hf_file_metadata(hf_hub_url(repository, WEIGHTS_FILE), timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except Exception as error:  # its HTTP library's errors share no narrower base
        raise DriveError(
            f"the weights of {repository} could not be downloaded from huggingface.co ({type(error).__name__}): "
            "check the connection, or fetch its model.safetensors and pass --weights FILE"
        ) from None


def _require_as_downloaded(weights: Path, sha256: str) -> None:
    """The hub's cache links to each large file under the SHA-256 that it should have."""
    if weights.is_symlink() and len(stated := weights.readlink().name) == len(sha256) and stated != sha256:
        raise DriveError(f"{weights.resolve()} is damaged: remove it, and it will be downloaded again")


def _cpu_flags() -> set[str]:
    return set(Path("/proc/cpuinfo").read_text().split())


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
