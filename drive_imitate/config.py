"""The settings of train-driver, replay-laps and drive-imitate's commands."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from tyro.conf import Positional, Suppress, UseAppendAction

from drive_imitate.hyperparameters import Hyperparameters
from feature_cache.config import MachineConfig
from recorder.cli import conform, refuse, require_range
from recorder.config import MAX_LAPS, MAX_SEED

MAX_EPISODES = 100_000


@dataclass(frozen=True)
class TrainConfig(MachineConfig, Hyperparameters):
    """Find the styles in demonstrations without labels, clone them, and improve the policy by driving (InfoGAIL).

    What is not given suits the demonstrations. `drive-imitate plan` lists every other option, with its value for them.
    """

    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; the newest folder in demos/ if not given."""
    observe: Literal["camera", "sensors"] | None = None
    """What the policy drives by: the picture and aux, or SCR's sensors. The camera, if the demonstrations have one."""
    env: str | None = None
    """A Gymnasium environment with Box spaces to drive in, as ID or MODULE:ID, for demonstrations of its states."""
    start: Literal["grid", "rolling"] | None = None
    """How the run's laps begin; as most of the demonstrations do if not given."""
    out: Path | None = None
    """The run's folder, which must be new or empty; a new one in runs/ if not given."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to drive on."""
    config: Path | None = None
    """A JSON file of settings, such as a run's config.json. Options that are typed override it."""
    resume: bool = False
    """Go on with the stopped run in --out, or the newest stopped one in runs/. It ends as if it had never stopped."""
    cache: Path | None = field(default=None, kw_only=True)
    """The folder of cached features; features/ if not given."""

    def __post_init__(self) -> None:
        super().__post_init__()
        ranged = [each for each in fields(Hyperparameters) if each.metadata["within"]]
        require_range(self, **{each.name: each.metadata["within"] for each in ranged})
        if self.env and self.observe:
            refuse("an environment has only its own observation: leave --observe out")

    @property
    def given(self) -> dict[str, Any]:
        """The options of train-driver that are set."""
        options = [each for each in fields(TrainConfig) if getattr(self, each.name) != each.default]
        return {each.name: getattr(self, each.name) for each in options}


@dataclass(frozen=True)
class PlanConfig(TrainConfig):
    """List every setting that train-driver would use with the same options, with its unit and meaning."""


@dataclass(frozen=True)
class DriveConfig(MachineConfig):
    """Which policy drives, and where."""

    run: Positional[Path | None] = None
    """A run's folder; the newest finished one in runs/ if not given."""
    steps: int | None = None
    """Steps of 0.1 s in an episode; as in the demonstrations if not given, though replay-laps then drives one whole
    lap with a lap run."""
    track: str | None = None
    """Any TORCS track; the demonstrations' if not given."""
    seed: int = 0
    """Fixes the starts. They are never those of training."""
    laps: int | None = field(default=None, kw_only=True)
    """End an episode after so many whole laps, instead of after a number of steps."""
    start: Literal["grid", "rolling"] | None = field(default=None, kw_only=True)
    """Laps begin standing on the game's grid, or anywhere at speed; as in the demonstrations if not given."""
    switch_s: float | None = field(default=None, kw_only=True)
    """Go on to the next code after every so many seconds."""
    traffic: int | None = field(default=None, kw_only=True)
    """How many other cars; as in the demonstrations if not given."""
    opponents: str | None = field(default=None, kw_only=True)
    """Who drives them, as for record-demos; as in the demonstrations if not given."""
    env: str | None = field(default=None, kw_only=True)
    """MODULE:ID, if the run's Gymnasium environment is registered by a module of your own."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, seed=(0, MAX_SEED), laps=(1, MAX_LAPS), switch_s=(0.1, 10**6))


@dataclass(frozen=True)
class ReplayConfig(DriveConfig):
    """Watch a learned policy drive in TORCS. In the window, the number keys switch the code."""

    code: str | None = None
    """A code such as 0, or a blend such as 0.5,0.5, with any continuous numbers after a colon.
    Each code in turn if not given."""
    episodes: int | None = None
    """How many. If not given: until the window is closed, or without one, one for each code."""
    video: Path | None = None
    """Write an MP4 instead of opening a window."""
    record: Path | None = None
    """Add the episodes to this folder of demonstrations."""
    scr: str | None = None
    """HOST:PORT of an SCR server to race on, with a policy that was trained on sensors."""
    camera: Literal["road", "chase"] = "road"
    """What the window or the video shows. The policy sees the road view either way."""
    workers: Suppress[int | None] = field(default=None, kw_only=True)  # it drives one episode at a time

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, episodes=(1, MAX_EPISODES), steps=(1, 10**9))
        if self.scr and (
            self.video
            or self.record
            or self.track
            or self.laps
            or self.start
            or self.traffic is not None
            or self.opponents
        ):
            refuse(
                "the server has the track, laps, start and traffic: with --scr, leave those, --video and --record out"
            )
        if self.scr and self.switch_s:
            refuse("--scr races with one code: leave --switch-s out")


@dataclass(frozen=True, kw_only=True)
class ScoringConfig:
    """How a run is scored."""

    test_demos: tuple[Path, ...] = ()
    """Demonstrations to measure accuracy on; if not given, those that training held out from the posterior."""
    baselines: bool = False
    """Add the accuracy of chance, k-means, PCA, and the supervised SVM and CNN."""


@dataclass(frozen=True)
class EvaluateConfig(DriveConfig, ScoringConfig):
    """Drive each code from unseen starts, and report distance, endings, how well it holds a style, and accuracy."""

    episodes: int = 30
    """Starts for each code; 0 to measure accuracy alone."""
    plot: Path | None = None
    """Write a picture of the paths."""
    json: bool = False
    """Print JSON instead of tables."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to drive on."""
    cache: Path | None = None
    """The folder of cached features; the one that training used if not given."""
    code: str | None = None
    """One code or blend to drive, as for replay-laps; each code if not given."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, episodes=(1 if self.plot else 0, MAX_EPISODES))


@dataclass(frozen=True)
class LabelConfig(MachineConfig):
    """Sort demonstrations by style with a run's posterior, and write a row for each step."""

    run: Positional[Path | None] = None
    """A run's folder; the newest finished one in runs/ if not given."""
    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; those that the run learnt from if not given."""
    out: Path = Path("labels.csv")
    """The CSV file, which must be new."""
    cache: Path | None = None
    """The folder of cached features; the one that training used if not given."""


@dataclass(frozen=True)
class SweepConfig(TrainConfig, ScoringConfig):
    """Train and evaluate a grid of settings over several seeds. Run it again to go on after a stop."""

    out: Path | None = None
    """The folder of runs; sweeps/ and the demonstrations' name if not given."""
    resume: Suppress[bool] = False  # a sweep always does
    seeds: int = 5
    """How many, counting up from --seed."""
    vary: UseAppendAction[tuple[str, ...]] = ()
    """An option and its values, such as critic=wgan,gan or replay=true,false. Repeat it for a grid."""
    episodes: int = 30
    """Evaluation's starts for each code."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, seeds=(1, 1000), episodes=(0, MAX_EPISODES))


@dataclass(frozen=True)
class CompareConfig(MachineConfig):
    """Give means and 95% intervals over seeds, for runs grouped by their settings. It evaluates those that need it."""

    runs: Positional[tuple[Path, ...]] = ()
    """Runs, or folders that hold runs at any depth; everything in sweeps/, or else runs/, if not given."""
    format: Literal["table", "csv", "latex"] = "table"
    """How to print it."""
    each_seed: bool = False
    """Add a row for each run."""
    plot: Path | None = None
    """Write a picture of the training curves."""


@dataclass(frozen=True)
class ExportConfig:
    """Write a run as one ONNX file, from observation and code to action; or demonstrations as a Minari dataset."""

    source: Positional[Path | None] = None
    """A run's folder, or a folder of episodes; the newest finished run in runs/ if not given."""
    out: Path | None = None
    """RUN.onnx, or minari/DEMOS-v0, if not given."""
    weights: Path | None = None
    """The safetensors file of the ResNet's weights, if the run was trained with one."""

    def __post_init__(self) -> None:
        conform(self)


@dataclass(frozen=True)
class DemoConfig(MachineConfig):
    """The whole job on two scripted styles: record, train by the camera, and film the styles side by side."""

    out: Path = Path("demo")
    """Where everything goes. Demonstrations and features already there are used again."""
    seed: int = 0
    """Fixes the demonstrations and the training."""
    mode: Literal["lap", "turn"] = "lap"
    """Whole laps; or one corner, which is quicker."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range(self, seed=(0, MAX_SEED))


@dataclass(frozen=True)
class DoctorConfig:
    """Check TORCS, EGL, the ResNet's weights, the screen and gamepads, and give the fix for each that fails."""


@dataclass(frozen=True)
class InspectConfig:
    """Summarise demonstrations, point out problems, and write a page with their paths, actions and clips."""

    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; the newest folder in demos/ if not given."""
    out: Path | None = None
    """The page; inspect-FOLDER.html if not given."""
    json: bool = False
    """Print JSON instead of text."""

    def __post_init__(self) -> None:
        conform(self)
