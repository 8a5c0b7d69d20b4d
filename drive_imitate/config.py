"""The settings of train-driver, replay-laps and drive-imitate's commands."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tyro.conf import Positional, Suppress

from feature_cache.config import EncoderConfig, MachineConfig
from recorder.cli import require_range
from recorder.config import MAX_SEED

MAX_CODES = 10  # one for each number key
MAX_WEIGHT = 1_000_000


@dataclass(frozen=True, kw_only=True)
class LearningConfig:
    """The method's settings. None of them knows about TORCS."""

    latent: int = 2
    """How many styles to find, each with its own code; 0 for no code."""
    algo: Literal["infogail", "bc"] = "infogail"
    """bc stops after finding the styles and cloning them."""
    env_steps: int = 18_000
    """Steps to drive while learning, not counting validation."""
    batch_steps: int = 1_200
    """Steps to drive, in whole episodes, for each update."""
    seed: int = 0
    """Fixes the whole run."""
    critic: Literal["wgan", "gan", "constant"] = "wgan"
    """The critic's loss. constant shows what is learnt without one."""
    replay: bool = True
    """Train the critic, the posterior and the baseline on recent episodes as well as new ones."""
    discovery: bool = True
    """Sort the demonstrations into styles before driving."""
    cloning_weight: float = 1.0
    """The cloning term's weight in the first update. It fades towards 0 over the run."""
    info_weight: float = 0.3
    """The weight of the reward for driving so that the code can be told."""
    entropy_weight: float = 0.0
    """The weight of the policy's entropy."""
    reward_alive: float = 0.5
    """Reward for each step. For scale, the critic's reward is about 2 ± 1."""
    reward_speed: float = 1.0
    """Reward for each metre gained."""
    reward_collision: float = 10.0
    """Penalty for a collision."""
    reward_off_road: float = 10.0
    """Penalty for leaving the road."""
    max_kl: float = 0.03
    """TRPO's trust region."""

    def __post_init__(self) -> None:
        require_range(self, latent=(0, MAX_CODES), env_steps=(1, 10**9), batch_steps=(1, 50_000), seed=(0, MAX_SEED))
        weights = [name for name in vars(self) if name.endswith("_weight") or name.startswith("reward_")]
        require_range(self, max_kl=(1e-6, 1), **dict.fromkeys(weights, (0, MAX_WEIGHT)))


@dataclass(frozen=True)
class TrainConfig(EncoderConfig, LearningConfig):
    """Find the styles in demonstrations without labels, clone them, and refine the policy by driving (InfoGAIL)."""

    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; the newest folder in demos/ if not given."""
    observe: Literal["camera", "sensors"] = "camera"
    """What the policy drives by: the picture and aux, or SCR's sensors."""
    past_actions: bool = False
    """Show the policy the last two actions in aux. A clone tends to copy them instead of watching the road."""
    out: Path | None = None
    """The run's folder, which must be new or empty; a new one in runs/ if not given."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to drive on."""

    def __post_init__(self) -> None:
        EncoderConfig.__post_init__(self)
        LearningConfig.__post_init__(self)


@dataclass(frozen=True)
class DriveConfig(MachineConfig):
    """Which policy drives, and where."""

    run: Positional[Path | None] = None
    """A run's folder; the newest in runs/ if not given."""
    steps: int | None = None
    """Steps of 0.1 s in an episode; as in the demonstrations if not given."""
    track: str | None = None
    """Any TORCS track; the demonstrations' if not given."""
    seed: int = 0
    """Fixes the starts. They are never those of training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, seed=(0, MAX_SEED))


@dataclass(frozen=True)
class ReplayConfig(DriveConfig):
    """Watch a learned policy drive in TORCS. In the window, the number keys switch the code."""

    code: str | None = None
    """A code such as 0, or a blend such as 0.5,0.5; each code in turn if not given."""
    episodes: int | None = None
    """How many. If not given: until the window is closed, or without one, one for each code."""
    video: Path | None = None
    """Write an MP4 instead of opening a window."""
    record: Path | None = None
    """Add the episodes to this folder of demonstrations."""
    workers: Suppress[int | None] = field(default=None, kw_only=True)  # it drives one episode at a time

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, episodes=(1, 100_000))


@dataclass(frozen=True)
class EvaluateConfig(DriveConfig):
    """Drive each code from unseen starts, and report distance, endings and how well it holds a style."""

    episodes: int = 30
    """Starts for each code."""
    plot: Path | None = None
    """Write a picture of the paths."""
    json: bool = False
    """Print JSON instead of a table."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to drive on."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, episodes=(1, 100_000))


@dataclass(frozen=True)
class DemoConfig(MachineConfig):
    """The whole job on scripted turns: record, extract, train, and make a video of each code and a plot."""

    out: Path = Path("demo")
    """Where everything goes. Demonstrations and features already there are used again."""
    seed: int = 0
    """Fixes the demonstrations and the training."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, seed=(0, MAX_SEED))


@dataclass(frozen=True)
class InspectConfig:
    """Summarise demonstrations, point out problems, and write a page with their paths, actions and clips."""

    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; the newest folder in demos/ if not given."""
    out: Path | None = None
    """The page; inspect-FOLDER.html if not given."""
    json: bool = False
    """Print JSON instead of text."""
