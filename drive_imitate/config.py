"""The settings of train-driver, replay-laps and drive-imitate's commands."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from tyro.conf import Positional, Suppress, UseAppendAction, arg

from feature_cache.config import EncoderConfig, MachineConfig
from recorder.cli import refuse, require_choices, require_range
from recorder.config import MAX_LAPS, MAX_SEED

MAX_CODES = 10  # one for each number key
MAX_CONTINUOUS = 4
MAX_WEIGHT = 1_000_000
MAX_EPISODES = 100_000

NO_AUGMENTATION = dict.fromkeys(("reward_alive", "reward_speed", "reward_collision", "reward_off_road"), 0.0)
PLAIN_IMITATION = {**NO_AUGMENTATION, "latent": 0}
WITHOUT_ACTIONS = "gaifo", "bco"
PRESETS: dict[tuple[str, str], dict[str, Any]] = {
    ("preset", "paper"): {
        **NO_AUGMENTATION,  # its constant for staying alive is part of its critic's reward
        "backbone": "resnet50",
        "resolution": "full",
        "networks": "paper",
        "past_actions": True,
        "discovery": False,
        "cloning_weight": 0.0,
        "coach_steps": 0,
        "max_kl": 0.01,
        "batch_steps": 1000,
        "early_stopping": False,
    },
    ("preset", "laps"): {
        "critic": "lsgan",
        "optimiser": "ppo",
        "cloning_weight": 0.0,
        "info_weight": 0.0,  # the critic has an output for each code, which tells them apart by itself
        "batch_steps": 4800,
        "early_stopping": False,  # its steps shrink over the run, and the last ones matter most
    },
    ("algo", "gail"): {
        **NO_AUGMENTATION,
        "latent": 0,
        "critic": "gan",
        "replay": False,
        "discovery": False,
        "info_weight": 0.0,
    },
    ("algo", "gaifo"): PLAIN_IMITATION,
    ("algo", "bco"): PLAIN_IMITATION,
}


def implied_by(given: dict[str, Any]) -> dict[str, Any]:
    presets = [values for (name, choice), values in PRESETS.items() if given.get(name) == choice]
    return {name: value for each in presets for name, value in each.items()}


class _WithPresets(type):
    """Fills in what was not given from the presets that were, and remembers in `given` which is which."""

    def __call__(cls, *arguments: Any, **given: Any) -> Any:
        config = super().__call__(*arguments, **implied_by(given) | given)
        object.__setattr__(config, "given", given)
        return config


@dataclass(frozen=True, kw_only=True)
class LearningConfig:
    """The method's settings. None of them knows about TORCS."""

    latent: Annotated[int | Literal["auto"], arg(metavar="K|auto")] = 2
    """How many styles to find, each with its own code; 0 for none. auto chooses by held-out likelihood."""
    continuous: int = 0
    """How many continuous numbers the code also has, for habits that vary smoothly."""
    algo: Literal["infogail", "gail", "bc", "gaifo", "bco"] = "infogail"
    """bc stops after finding the styles and cloning them. gail changes the defaults to GAIL's: no code or discovery,
    the gan critic, no replay and no extra rewards. gaifo learns from states alone, and bco is its start; both have
    no code or extra rewards unless asked. Demonstrations without actions get gaifo if this is not given."""
    preset: Literal["default", "paper", "laps"] = "default"
    """paper changes the defaults to the InfoGAIL paper's, which are far slower. laps learns from where the car was:
    it is chosen by itself for laps with sensors, and sets the lsgan critic, ppo, and no cloning or information term."""
    networks: Literal["small", "paper"] = "small"
    """paper has its convolutional policy, baseline, critic and posterior."""
    env_steps: int | None = None
    """Steps to drive while learning, not counting validation; the task's own number if not given."""
    teacher: bool = True
    """On laps, learn on the game's state, where steps are cheap, and then distil that into the policy."""
    distil_steps: int | None = None
    """Steps that the policy drives while it learns from that teacher; in proportion to --env-steps if not given."""
    pace: Literal["auto", "fast", "wary"] = "auto"
    """For laps by the camera with --latent 0. fast suits the tracks that it is trained on. wary keeps to the middle
    and to about 70 km/h, and so can lap others too. auto is wary if the demonstrations are of several tracks."""
    coach_steps: int | None = None
    """Steps that a coach practises a wary pace before it teaches the policy; 0 for none. 240,000 if not given,
    or in proportion to --env-steps."""
    early_stopping: bool = True
    """Stop sooner if validation stops improving."""
    batch_steps: int | None = None
    """Steps to drive, in whole episodes, for each update; 1,200 if not given, or 4,800 on laps."""
    seed: int = 0
    """Fixes the whole run."""
    critic: Annotated[str, arg(metavar="{wgan,gan,lsgan,constant}")] = "wgan"
    """The critic's loss. constant shows what is learnt without one."""
    replay: bool = True
    """Train the critic, the posterior and the baseline on recent episodes as well as new ones."""
    discovery: bool = True
    """Sort the demonstrations into styles before driving."""
    cloning_weight: float = 1.0
    """The cloning term's weight in the first update. It fades towards 0 over the run."""
    info_weight: float = 1.0
    """The weight of the reward for driving so that the code can be told."""
    entropy_weight: float = 0.0
    """The weight of the policy's entropy."""
    reward_alive: float = 0.5
    """Reward for each step. For scale, the critic's reward is about 2 ± 1."""
    reward_speed: float = 1.0
    """Reward for each metre gained. On laps with codes it counts for a fiftieth, or every style would be fast."""
    reward_collision: float = 10.0
    """Penalty for a collision. In laps, each step on course for one costs up to a fifth of it."""
    reward_off_road: float = 10.0
    """Penalty for leaving the road, and up to 30% of it in laps for each step that heads off it."""
    rewards: Suppress[tuple[str, ...]] = ()
    """The names of further reward terms, from `add_reward`."""
    optimiser: Literal["trpo", "ppo"] = "trpo"
    """What updates the policy."""
    max_kl: float = 0.03
    """TRPO's trust region."""
    learning_rate: float = 5e-4
    """PPO's first one. It falls to 0 over the run."""

    def __post_init__(self) -> None:
        require_choices(self)
        if self.latent != "auto":
            require_range(self, latent=(0, MAX_CODES))
        elif not self.discovery:
            refuse("--latent auto is part of discovery: add --discovery, or give a number")
        require_range(self, continuous=(0, MAX_CONTINUOUS), env_steps=(1, 10**9), batch_steps=(1, 50_000))
        require_range(
            self, seed=(0, MAX_SEED), coach_steps=(0, 10**9), distil_steps=(1, 10**9), learning_rate=(1e-9, 1)
        )
        weights = [name for name in vars(self) if name.endswith("_weight") or name.startswith("reward_")]
        require_range(self, max_kl=(1e-6, 1), **dict.fromkeys(weights, (0, MAX_WEIGHT)))

    @property
    def reads_actions(self) -> bool:
        return self.algo not in WITHOUT_ACTIONS

    @property
    def is_racing(self) -> bool:
        """Whether speed is rewarded, and there is no style to keep."""
        return bool(self.reward_speed and not self.latent)

    @property
    def has_teacher(self) -> bool:
        """Users' own rewards expect the policy's observation."""
        return self.preset == "laps" and self.teacher and self.algo != "bc" and not self.rewards

    @property
    def fewest_episodes(self) -> int:
        """One for each code; a continuous number needs two to tell its ends apart."""
        return max(1, 1 if self.latent == "auto" else self.latent) + self.continuous


@dataclass(frozen=True)
class TrainConfig(EncoderConfig, LearningConfig, metaclass=_WithPresets):
    """Find the styles in demonstrations without labels, clone them, and refine the policy by driving (InfoGAIL)."""

    demos: Positional[tuple[Path, ...]] = ()
    """Folders of episodes, or episode files; the newest folder in demos/ if not given."""
    observe: Literal["camera", "sensors"] | None = None
    """What the policy drives by: the picture and aux, or SCR's sensors. The camera, if the demonstrations have one."""
    env: str | None = None
    """A Gymnasium environment with Box spaces to drive in, as ID or MODULE:ID, for demonstrations that hold its states.
    There, the defaults are no code and no extra rewards."""
    past_actions: bool = False
    """Show the policy all of aux. A clone tends to copy the last actions and the sideslip, and not watch the road."""
    start: Literal["grid", "rolling"] | None = None
    """How the run's laps begin, in validation and later by default; as most of the demonstrations do if not given."""
    out: Path | None = None
    """The run's folder, which must be new or empty; a new one in runs/ if not given."""
    ray: str | None = None
    """HOST:PORT of a Ray cluster to drive on."""
    config: Path | None = None
    """A JSON file of settings, such as a run's config.json. Options that are typed override it."""
    resume: bool = False
    """Go on with the stopped run in --out, or the newest in runs/. It ends as if it had never stopped."""
    given: ClassVar[dict[str, Any]]

    def __post_init__(self) -> None:
        EncoderConfig.__post_init__(self)
        LearningConfig.__post_init__(self)
        if not self.reads_actions and (self.past_actions or self.networks == "paper"):
            refuse(f"{self.algo} sees no actions: leave --past-actions, --networks and --preset out")
        if self.preset == "laps" and (obstacle := self.obstacle_to_laps):
            refuse(f"--preset laps does not go with {obstacle}: leave one of them out")
        if self.env and self.observe:
            refuse("an environment has only its own observation: leave --observe out")

    @property
    def obstacle_to_laps(self) -> str | None:
        """An option that the preset for laps cannot honour."""
        obstacles = {
            "--algo bco": self.algo == "bco",
            "--networks paper": self.networks == "paper",
            "--continuous": self.continuous,
            "--no-discovery": self.latent and not self.discovery,
            "--pace wary": self.pace == "wary",
            "--env": self.env,
        }
        return next((option for option, is_given in obstacles.items() if is_given), None)

    def with_typed(self, **changes: Any) -> Self:
        """As if these had been typed as well."""
        return type(self)(**self.with_defaults().given | changes)

    def with_defaults(self, **defaults: Any) -> Self:
        """The same options typed, over other defaults."""
        by_position: dict[str, Any] = {"demos": self.demos} if self.demos else {}
        return type(self)(**defaults | self.given | by_position)


@dataclass(frozen=True)
class DriveConfig(MachineConfig):
    """Which policy drives, and where."""

    run: Positional[Path | None] = None
    """A run's folder; the newest in runs/ if not given."""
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
    """A run's folder; the newest in runs/ if not given."""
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
    """A run's folder, or a folder of episodes; the newest run in runs/ if not given."""
    out: Path | None = None
    """RUN.onnx, or minari/DEMOS-v0, if not given."""
    weights: Path | None = None
    """The safetensors file of the ResNet's weights, if the run was trained with one."""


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
        require_choices(self)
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
