"""Every setting of the method: its name, unit, meaning and range. `recipes.py` has the values."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

MAX_CODES = 10  # one for each number key
ANY_WEIGHT, SHARE, RATE = (0, 10**6), (0, 1), (1e-9, 1)
STEPS, UPDATES, BATCH, WIDTH = (1, 10**9), (1, 10**6), (1, 10**5), (1, 4096)


def setting(words: str, unit: str = "", within: tuple[float, float] | None = None, common: bool = False) -> Any:
    """In a config it is None unless given; in a plan it never is. `--help` shows only the `common` ones."""
    return field(default=None, metadata={"help": words, "unit": unit, "within": within, "advanced": not common})


@dataclass(frozen=True, kw_only=True)
class Method:
    algo: str = setting(
        "infogail, gail (no code, GAN critic, no extra rewards), bc (the clone alone), gaifo (needs no actions) or bco."
        " infogail, or gaifo for demonstrations without actions, if not given.",
        common=True,
    )
    preset: Literal["default", "paper"] = setting("paper has the InfoGAIL paper's settings, far slower.", common=True)
    env_steps: int = setting("Steps to drive while learning, besides validation.", "steps", STEPS, common=True)
    seed: int = setting("Fixes the whole run.", within=(0, 2**32 - 1), common=True)
    stages: tuple[str, ...] = setting("What the run does, in order.")
    learn_on: Literal["observation", "state"] = setting("What the critic sees: the policy's input, or the car's state.")
    teacher: bool = setting("Learn a policy of the game's state, where steps are cheap, and then distil it.")
    reads_actions: bool = setting("Use the demonstrations' actions.")
    warm_start: bool = setting("Begin from a clone, and not from a random policy.")


@dataclass(frozen=True, kw_only=True)
class Codes:
    latent: int | Literal["auto"] = setting(
        "How many styles to find, each with its own code: 2 if not given, 0 for none, or auto.",
        "styles",
        (0, MAX_CODES),
        common=True,
    )
    continuous: int = setting("The code's continuous numbers, for habits that vary smoothly.", "numbers", (0, 4))
    discovery: bool = setting("Sort the demonstrations into styles before driving.")
    discovery_starts: int = setting("Clusterings to try; the best is kept.", "tries", (1, 1000))
    style_cost: float = setting("What --latent auto charges for each style.", "nats an episode", (0, 100))
    style_directions: int = setting("In how many directions styles are looked for.", "directions", (1, 64))
    style_ridge: float = setting("Regularises the search for those directions.", "variance", (1e-6, 100))
    style_variance: float = setting("Keeps a clear but slight difference from being a style.", "variance", (1e-6, 100))


@dataclass(frozen=True, kw_only=True)
class Features:
    backbone: str = setting("resnet18 up to its second stage, or resnet50 up to its third.")
    resolution: Literal["auto", "half", "horizon", "soft", "full"] = setting("What the ResNet sees of a frame.")
    summary_components: int = setting("Principal components of a feature map, for the critic.", "numbers", WIDTH)
    policy_channels: tuple[int, int] = setting("Of the policy's two convolutions.", "channels", WIDTH)
    cell_dropout: float = setting("The feature map's cells that are blanked in cloning.", "share", (0, 0.9))


@dataclass(frozen=True, kw_only=True)
class Networks:
    networks: Literal["small", "paper"] = setting("paper has its convolutional policy, value, critic and posterior.")
    policy_widths: tuple[int, ...] = setting("Of the policy's dense layers, two or more.", "units", WIDTH)
    activation: Literal["tanh", "silu"] = setting("Between the policy's dense layers.")
    hidden_width: int = setting("Of both layers of the critic, the posterior and the value function.", "units", WIDTH)
    past_actions: bool = setting("Show the policy all of aux. A clone tends to copy it, and not watch the road.")
    exploration: tuple[float, ...] = setting("The first noise in each action, or in all.", "of its reach", (1e-6, 10))
    learns_std: bool = setting("Let the policy change its own noise.")


@dataclass(frozen=True, kw_only=True)
class Cloning:
    cloning_epochs: int = setting("Passes over the demonstrations.", "epochs", (0, 10**4))
    cloning_updates: int = setting("The fewest updates, however short the demonstrations are.", "batches", UPDATES)
    cloning_batch: int = setting("The size of a batch in cloning.", "steps", BATCH)
    cloning_learning_rate: float = setting("The peak of its one cycle.", "AdamW's", RATE)
    cloning_weight_decay: float = setting("Shrinks the clone's weights.", "AdamW's", SHARE)
    code_gain: float = setting("How much faster than the rest the code's weights learn.", "times", (1e-3, 1000))
    lookahead_s: float = setting("The clone learns the mean action over this time.", "s", (0, 10))


@dataclass(frozen=True, kw_only=True)
class Imitation:
    optimiser: Literal["trpo", "ppo"] = setting("What updates the policy.")
    discount: float = setting("What a reward is worth a step earlier.", "share", (0, 0.9999), common=True)
    learning_rate: float = setting(
        "PPO's. The critic, the posterior and the value function take twice that.", "Adam's", RATE, common=True
    )
    batch_steps: int = setting("Steps to drive for each update.", "steps", (1, 50_000))
    gae_lambda: float = setting("Trades the advantages' bias for variance.", "share", SHARE)
    cloning_weight: float = setting("The cloning term's first weight. It fades to 0.", "times", ANY_WEIGHT)
    cloning_term_batch: int = setting("Demonstrated steps in that term.", "steps", BATCH)
    entropy_weight: float = setting("The weight of the policy's entropy.", "for each nat", ANY_WEIGHT)
    replay: bool = setting("Train the critic and the posterior on recent batches as well as the new one.")
    replay_batches: int = setting("How many, with the new one.", "batches", (1, 1000))
    even_codes: bool = setting("Drive and criticise every code equally, however common its demonstrations are.")
    waiting_batches: int = setting("Before the policy's first update, for the others to learn.", "batches", (0, 1000))
    anneal: bool = setting("Shrink the policy's updates to nothing over the run, and its noise to --last-noise.")
    last_noise: float = setting("The most that is left of the first noise.", "share", (1e-3, 1))
    averaged_share: float = setting("The policy is an average over about this last part of the run.", "share", SHARE)
    value_batch: int = setting("The size of the value function's batches.", "steps", BATCH)
    value_updates: int = setting("Its updates in an iteration.", "batches", UPDATES)
    value_learning_rate: float = setting("Its learning rate.", "AdamW's", RATE)


@dataclass(frozen=True, kw_only=True)
class Trpo:
    max_kl: float = setting("The trust region.", "nats", (1e-6, 1))
    damping: float = setting("Added to the curvature.", "times the identity", (0, 100))
    conjugate_steps: int = setting("Of the conjugate gradient.", "steps", (1, 1000))
    fisher_stride: int = setting("The curvature is taken from every so many steps.", "steps", (1, 1000))


@dataclass(frozen=True, kw_only=True)
class Ppo:
    ppo_clip: float = setting("How far an action's probability may gainfully move.", "share", SHARE)
    ppo_epochs: int = setting("Passes over a batch.", "epochs", (1, 1000))
    ppo_minibatches: int = setting("Updates in each pass.", "batches", (1, 1000))
    max_gradient: float = setting("Longer gradients are shortened to this.", "norm", (1e-6, 10**6))


@dataclass(frozen=True, kw_only=True)
class Adversary:
    critic: str = setting("wgan, gan or lsgan; or constant, which shows what is learnt without one.", common=True)
    critic_weight: float = setting("The weight of its reward, which is about 2 ± 1.", "times", ANY_WEIGHT)
    critic_batch: int = setting("The size of its batches, from each side.", "steps", BATCH)
    critic_updates: int = setting("Its updates in an iteration.", "batches", UPDATES)
    critic_learning_rate: float = setting("Its learning rate.", "Adam's", RATE)
    slope_penalty: float = setting("The weight of the penalty on its gradient.", "times", ANY_WEIGHT)
    critic_clip: float = setting("If not 0, wgan is the paper's: weights within this, and RMSprop.", "±", SHARE)
    noisy_demonstrations: bool = setting("Add the policy's noise to the demonstrated actions that it sees.")
    trusted_pictures: int = setting("From fewer it tells only scenery, so its say shrinks.", "pictures", STEPS)


@dataclass(frozen=True, kw_only=True)
class Information:
    info_weight: float = setting("The reward for driving so that the code can be told.", "for each nat", ANY_WEIGHT)
    posterior_first_updates: int = setting("The posterior's updates on the discovered codes.", "batches", UPDATES)
    posterior_updates: int = setting("Its updates in an iteration; 0 for none.", "batches", (0, 10**6))
    posterior_batch: int = setting("The size of its batches.", "steps", BATCH)
    posterior_learning_rate: float = setting("Its learning rate.", "AdamW's", RATE)
    posterior_target_rate: float = setting("How far its target copy follows after each batch.", "share", (1e-6, 1))


@dataclass(frozen=True, kw_only=True)
class Rewards:
    reward_speed: float = setting(
        "Reward for each metre gained: 1, or 0 on laps with codes. The critic's is about 2 ± 1 a step.",
        "for each metre",
        ANY_WEIGHT,
        common=True,
    )
    reward_alive: float = setting("Reward for going on.", "for each step", ANY_WEIGHT)
    reward_collision: float = setting("Penalty for a collision.", "for each", ANY_WEIGHT)
    reward_off_road: float = setting("Penalty for leaving the road.", "for each", ANY_WEIGHT)
    near_miss_share: float = setting("In laps, of those penalties, for each step on course for one.", "share", SHARE)
    reward_goal: float = setting("Where an environment ends at a goal, for all time after.", "a step", ANY_WEIGHT)
    rewards: tuple[str, ...] = setting("The names of further terms, from `add_reward`.")


@dataclass(frozen=True, kw_only=True)
class Laps:
    teacher_widths: tuple[int, ...] = setting("Of the teacher's dense layers, two or more.", "units", WIDTH)
    place_wave_m: float = setting("The shortest wave by which the policy reads distFromStart.", "m", (5, 10**4))
    episode_steps: int = setting("The length of a training episode.", "steps", (1, 20_000))
    most_traffic: int = setting("Other cars in the teacher's episodes, which meet few.", "cars", (0, 20))
    switching_share: float = setting("Training episodes that switch their code.", "share", SHARE)
    switches: tuple[int, int] = setting("How often they do, at least and at most.", "times", (1, 100))
    switched_weight: float = setting("The steps after a switch that the critic learns from.", "share", SHARE)
    grid_share: float = setting("Episodes that begin on the grid, not at a demonstrated state.", "share", (0, 0.5))
    rolling_share: float = setting("Episodes that begin anywhere.", "share", (0, 0.5))
    retry_share: float = setting("Demonstrated starts that lie just before a recent failure.", "share", SHARE)
    start_scatter_m: float = setting("How far a start lies across the road from the demonstrated one.", "m", (0, 20))
    start_speed_scatter: float = setting("How far its speed differs.", "share", SHARE)
    validation_noise: float = setting("Of the teacher's noise, since its student will not be exact.", "share", SHARE)


@dataclass(frozen=True, kw_only=True)
class Distillation:
    distil_steps: int = setting("Steps that the policy drives while it learns from the teacher.", "steps", STEPS)
    distil_rounds: int = setting("Rounds of DAgger.", "rounds", (1, 1000))
    distil_batch: int = setting("The size of its batches.", "steps", BATCH)
    distil_passes: float = setting("How often the mean step is learnt from.", "times", (0.01, 10**4))
    distil_learning_rate: float = setting("Its first learning rate, which falls to 0.", "AdamW's", RATE)
    student_noise: float = setting("Of the teacher's noise, while the student drives.", "share", (0, 10))
    speed_scatter: float = setting("The teacher is also asked about each picture at other speeds.", "share", SHARE)


@dataclass(frozen=True, kw_only=True)
class Bco:
    bco_share: float = setting("The part of --env-steps that goes to BCO.", "share", SHARE)
    bco_rounds: int = setting("Rounds of driving, labelling and cloning.", "rounds", (1, 1000))
    bco_noise: tuple[float, float] = setting("In the first round and the last.", "of the actions' spread", (0, 10))
    inverse_epochs: int = setting("The inverse model's passes over all that was driven.", "epochs", (1, 1000))
    inverse_updates: tuple[int, int] = setting("Its fewest and most updates in a round.", "batches", UPDATES)
    survey_updates: int = setting("In a round, of the network that reads a video.", "batches", UPDATES)


@dataclass(frozen=True, kw_only=True)
class Validating:
    validate_every: int = setting("Driven steps between validations.", "steps", STEPS)
    validation_episodes: int = setting("In each, though at least one for each code.", "episodes", (1, 10**4))
    finishing_weight: float = setting("What finishing adds to an episode's score.", "points", ANY_WEIGHT)
    validation_tolerance: float = setting("A later policy is kept if within this of the best.", "points", ANY_WEIGHT)
    early_stopping: bool = setting("End a stage when validation stops improving.")
    patience: int = setting("How long to wait for that.", "validations", (1, 1000))


@dataclass(frozen=True, kw_only=True)
class Hyperparameters(
    Validating,
    Bco,
    Distillation,
    Laps,
    Rewards,
    Information,
    Adversary,
    Ppo,
    Trpo,
    Imitation,
    Cloning,
    Networks,
    Features,
    Codes,
    Method,
):
    """All of the above, last to first."""

    @property
    def fewest_episodes(self) -> int:
        """One for each code; a continuous number needs two to tell its ends apart."""
        return max(1, 1 if self.latent == "auto" else self.latent) + self.continuous

    @property
    def is_racing(self) -> bool:
        """Whether speed is rewarded, and there is no style to keep."""
        return bool(self.reward_speed and not (self.latent or self.continuous))


HYPERPARAMETERS = [each.name for each in fields(Hyperparameters)]
