"""The settings of the encoder and of extract-features, and its command line."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from tyro.conf import Positional, arg

from recorder.cli import conform, require_range, run
from recorder.config import MAX_WORKERS


@dataclass(frozen=True, kw_only=True)
class MachineConfig:
    """Where the work runs. On a CPU, the number of workers changes no result."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where the networks run. auto takes a GPU if torch can run it."""
    workers: int | None = None
    """Episodes to work on at once; one for each core if not given."""
    weights: Path | None = None
    """A safetensors file of the ResNet's weights, instead of the Hugging Face hub's."""
    precision: Literal["auto", "int8", "fp32"] = "auto"
    """The encoder's arithmetic. auto takes int8 on CPUs that have instructions for it."""

    def __post_init__(self) -> None:
        conform(self)
        require_range(self, workers=(1, MAX_WORKERS))


@dataclass(frozen=True, kw_only=True)
class EncoderConfig(MachineConfig):
    """Which features to use, and where they are cached."""

    backbone: Annotated[str, arg(metavar="{resnet18,resnet50}")] = "resnet18"
    """ResNet-18 up to its second stage, or ResNet-50 up to its third, as in the InfoGAIL paper."""
    resolution: Literal["auto", "half", "horizon", "soft", "full"] = "auto"
    """What the ResNet sees of each 110×200 frame. horizon spends half's pixels mostly on the distance, where other
    cars are. soft blurs half, so that a video and the game look alike. full costs four times as much.
    auto takes soft for video, horizon for laps, and otherwise half."""
    cache: Path = Path("features")
    """The folder of cached features."""


@dataclass(frozen=True)
class ExtractConfig(EncoderConfig):
    """Compute and cache the ResNet features of demonstrations. Frames that are already cached cost nothing."""

    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; everything in demos/ if not given."""


def main() -> None:
    run({ExtractConfig: "feature_cache.extract:extract_features"})
