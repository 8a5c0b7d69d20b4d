"""The stages and hyperparameters of each task and algorithm, as one table. Nothing else knows which run gets which.

Rows apply from top to bottom, and what the user gives overrides them all. A row's conditions are on the `Case` and on
settings above it. A condition is a value, several, or a test; a setting may be a function of those above it.
"""

import math
from collections import ChainMap
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from drive_imitate.hyperparameters import Hyperparameters


class Case(NamedTuple):
    """What the demonstrations are like."""

    mode: str
    simulator: str
    observe: str
    traffic: int
    steps: int  # of an episode
    can_drive: bool
    has_actions: bool
    has_aux: bool
    is_placed: bool  # they are laps whose sensors show where the car was
    usual_resolution: str


class Row(NamedTuple):
    conditions: Mapping[str, Any]
    settings: Mapping[str, Any] = {}

    def use(self, **settings: Any) -> Row:
        return self._replace(settings=settings)

    def applies(self, known: Mapping[str, Any]) -> bool:
        def holds(value: Any, wanted: Any) -> bool:
            return wanted(value) if callable(wanted) else value in (wanted if isinstance(wanted, tuple) else [wanted])

        return all(holds(known[name], wanted) for name, wanted in self.conditions.items())


def when(**conditions: Any) -> Row:
    return Row(conditions)


def _stages(run: Any) -> tuple[str, ...]:
    on_state, is_video = run.learn_on == "state", run.observe == "camera" and not run.has_aux
    wanted = {
        "discover-laps" if on_state else "discover": True,
        "clone": run.warm_start and run.reads_actions,
        "video-bco" if is_video else "bco": run.warm_start and not (run.reads_actions or on_state),
        "imitate": run.can_drive and run.algo not in ("bc", "bco"),
        "distil": run.teacher,
    }
    return tuple(stage for stage, is_wanted in wanted.items() if is_wanted)


NO_AUGMENTATION = dict.fromkeys(("reward_alive", "reward_speed", "reward_collision", "reward_off_road"), 0.0)
PLAIN_IMITATION = {**NO_AUGMENTATION, "latent": 0}
BCO_STAGES = frozenset({"bco", "video-bco"})
ALGORITHMS = ["infogail", "gail", "bc", "gaifo", "bco"]
# fmt: off
DEFAULTS: dict[str, Any] = dict(  # noqa: C408
    algo="infogail", preset="default", env_steps=18_000, seed=0, learn_on="observation", teacher=False,
    reads_actions=True, warm_start=True,
    latent=2, continuous=0, discovery=True, discovery_starts=20, style_cost=1 / 3, style_directions=4, style_ridge=0.2,
    style_variance=0.05,
    backbone="resnet18", resolution=lambda run: run.usual_resolution, summary_components=64, policy_channels=(16, 32),
    cell_dropout=0.2,
    networks="small", policy_widths=(128, 64), activation="tanh", hidden_width=128, past_actions=False,
    exploration=(0.03, 0.12, 0.02), learns_std=True,  # the accelerator acts slowly, so only large changes show
    cloning_epochs=10, cloning_updates=300, cloning_batch=128, cloning_learning_rate=2e-3, cloning_weight_decay=0.05,
    code_gain=8.0, lookahead_s=0.3,
    optimiser="trpo", discount=0.95, learning_rate=5e-4, batch_steps=1200, gae_lambda=0.95, cloning_weight=1.0,
    cloning_term_batch=512, entropy_weight=0.0, replay=True, replay_batches=5, even_codes=False, waiting_batches=0,
    anneal=False, last_noise=0.3, averaged_share=0.0, value_batch=512, value_updates=24,
    max_kl=0.03, damping=0.1, conjugate_steps=10, fisher_stride=3,
    ppo_clip=0.2, ppo_epochs=4, ppo_minibatches=8, max_gradient=1.0,
    critic="wgan", critic_weight=1.0, critic_batch=256, critic_updates=40, slope_penalty=10.0, critic_clip=0.0,
    noisy_demonstrations=True, trusted_pictures=2000,
    info_weight=1.0, posterior_first_updates=200, posterior_updates=30, posterior_batch=256, posterior_target_rate=1.0,
    reward_speed=1.0, reward_alive=0.5, reward_collision=10.0, reward_off_road=10.0, near_miss_share=0.2,
    reward_goal=3.0, rewards=(),
    teacher_widths=(128, 128), place_wave_m=60.0, episode_steps=150, most_traffic=3, switching_share=0.5,
    switches=(2, 4), switched_weight=0.1, grid_share=0.06, rolling_share=0.04, retry_share=0.25, start_scatter_m=0.5,
    start_speed_scatter=0.03, validation_noise=0.3,
    distil_steps=45_000, distil_rounds=10, distil_batch=256, distil_passes=16.0, distil_learning_rate=2e-3,
    student_noise=0.5, speed_scatter=0.0,
    bco_share=0.0, bco_rounds=10, bco_noise=(0.5, 0.2), inverse_epochs=8, inverse_updates=(400, 1200),
    survey_updates=1000,
    finishing_weight=4.0, validation_tolerance=0.0, early_stopping=True, patience=4,
)
PAPER: dict[str, Any] = dict(  # the numbers of its authors' code
    NO_AUGMENTATION, backbone="resnet50", resolution="full", networks="paper", past_actions=True, discovery=False,
    exploration=(0.061, 0.03, 0.018), learns_std=False, lookahead_s=0.0, cloning_weight=0.0, max_kl=0.01,
    discount=0.95, gae_lambda=0.97, batch_steps=1000, averaged_share=0.0, critic_weight=1.0, info_weight=1.0,
    noisy_demonstrations=False, trusted_pictures=1, posterior_updates=50, posterior_batch=500,
    posterior_learning_rate=1e-4, posterior_target_rate=0.5, early_stopping=False,
)
RECIPES = [
    when().use(**DEFAULTS),
    # What kind of run it is.
    when(has_actions=False).use(algo="gaifo"),
    when(simulator="gymnasium").use(**PLAIN_IMITATION),
    when(algo="gail").use(**PLAIN_IMITATION, critic="gan", replay=False, discovery=False, info_weight=0.0),
    when(algo="gaifo").use(**PLAIN_IMITATION, reads_actions=False),
    when(algo="bco").use(**PLAIN_IMITATION, reads_actions=False),
    when(is_placed=True, algo=("infogail", "gail", "bc", "gaifo"), preset="default", networks="small", continuous=0)
    .use(learn_on="state"),
    when(discovery=False, latent=bool).use(learn_on="observation"),
    # Users' own rewards read the policy's observation, which a teacher has not got.
    when(learn_on="state", algo=lambda algo: algo != "bc", rewards=lambda names: not names).use(teacher=True),
    when().use(
        stages=_stages,
        value_learning_rate=lambda run: 2 * run.learning_rate,
        critic_learning_rate=lambda run: 2 * run.learning_rate,
        posterior_learning_rate=lambda run: 2 * run.learning_rate,
    ),
    when(learn_on="state", algo=lambda algo: algo != "gail").use(critic="lsgan"),
    when(stages=BCO_STAGES.intersection).use(
        bco_share=lambda run: 0.5 if "imitate" in run.stages else 1.0
    ),
    # Learning on the policy's own observation.
    when(mode="turn").use(env_steps=6000),
    when(mode="pass").use(env_steps=12_000),
    when(mode="lap").use(env_steps=24_000),
    when(mode=("pass", "lap")).use(exploration=(0.015, 0.12, 0.02)),  # a straight needs less than a corner's noise
    when(mode="lap", simulator="torcs", reads_actions=True, learn_on="observation").use(
        env_steps=72_000, batch_steps=2500, exploration=(0.022, 0.25, 0.04), discount=0.97, gae_lambda=0.9,
        cloning_weight=0.4, averaged_share=0.25,
    ),
    when(warm_start=False).use(cloning_weight=0.0),
    when(reads_actions=False).use(env_steps=18_000, cloning_epochs=8, noisy_demonstrations=False),
    when(reads_actions=False, mode="lap").use(env_steps=36_000),
    when(reads_actions=False, mode="lap", observe="camera", has_aux=False).use(env_steps=24_000),
    when(stages=lambda stages: "video-bco" in stages).use(distil_batch=128, distil_passes=32.0, early_stopping=False),
    # Its steps are mostly far shorter than 0.1 s, and a body that balances needs a closer fit than a car does.
    when(simulator="gymnasium").use(env_steps=48_000, discount=0.99, cloning_updates=2500),
    when(preset="paper").use(**PAPER),
    when(preset="paper", mode="turn").use(exploration=(0.061, 0.05, 0.018)),
    when(preset="paper", critic="wgan").use(
        critic_clip=0.01, critic_learning_rate=5e-5, critic_batch=500, critic_updates=15, reward_alive=2.0,
        critic_weight=0.1,
    ),
    when(preset="paper", critic="wgan", mode="turn").use(reward_alive=1.2, critic_weight=0.2),
    when(observe="state").use(exploration=(0.15,), lookahead_s=0.0),
    # A pace is part of a style: even 0.02 for speed made laps 1% too fast. Without styles, speed leads.
    when(mode="lap", latent=bool).use(reward_speed=0.0),
    when(mode="lap", continuous=bool).use(reward_speed=0.0),
    when(mode="lap", simulator="torcs", preset="default", latent=0, continuous=0, reward_speed=bool)
    .use(critic_weight=0.15),
    # Learning laps on the car's state.
    when(learn_on="state").use(
        env_steps=360_000, batch_steps=4800, optimiser="ppo", discount=0.97, gae_lambda=0.9, exploration=(0.1, 0.35),
        anneal=True, averaged_share=0.25, waiting_batches=3, replay_batches=4, even_codes=True,
        cloning_weight=0.0, info_weight=0.0,  # the critic has an output for each code, which tells them apart
        noisy_demonstrations=False, trusted_pictures=1, policy_channels=(24, 48), policy_widths=(256, 256, 128),
        activation="silu", finishing_weight=8.0, early_stopping=False,  # the last, smallest updates matter most
        validation_tolerance=0.5,  # less than a failed lap costs; a later policy is safer than so few laps can show
    ),
    when(teacher=True).use(cloning_epochs=4, cell_dropout=0.1),
    when(learn_on="state", teacher=False, observe="camera").use(env_steps=72_000),
    when(learn_on="state", reads_actions=False).use(env_steps=540_000),
    when(learn_on="state", info_weight=0).use(posterior_updates=0),
    when(learn_on="state", traffic=bool, algo="infogail").use(reward_collision=40.0, reward_off_road=40.0),
    when(teacher=True).use(distil_steps=lambda run: math.ceil(run.env_steps / (8 if run.reads_actions else 12))),
    when(teacher=True, observe="camera").use(
        distil_steps=lambda run: math.ceil(run.env_steps / (12 if run.reads_actions else 18)),
        distil_batch=128, speed_scatter=0.1,
    ),
    when(critic="lsgan").use(critic_updates=16, slope_penalty=0.5),
    # Validation costs at most about a third as much as training.
    when().use(validation_episodes=lambda run: max(1, min(run.env_steps // (6 * run.steps), 8))),
    when(mode="lap", reads_actions=False).use(validation_episodes=lambda run: min(4, 1 + run.env_steps // 4000)),
    when().use(validate_every=lambda run: max(5 * run.batch_steps, 3 * run.validation_episodes * run.steps)),
    when(learn_on="state").use(validation_episodes=6, validate_every=lambda run: max(15_000, run.env_steps // 6)),
]
# fmt: on


def usual_settings(case: Case, given: Mapping[str, Any]) -> dict[str, Any]:
    """What the table says of every hyperparameter, whether it is given or not."""
    known = ChainMap(dict(given), usual := {}, case._asdict())
    for row in filter(lambda row: row.applies(known), RECIPES):
        for name, value in row.settings.items():
            usual[name] = value(SimpleNamespace(**known)) if callable(value) else value
    return usual


def departures(case: Case, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that are not as the table has them. They are enough to give the rest again."""
    usual = usual_settings(case, settings)
    return {name: settings[name] for name in usual if name in settings and settings[name] != usual[name]}


def implied_by(choices: Mapping[str, Any]) -> set[str]:
    """The settings that are decided by one of these alone, such as an algorithm or a preset."""
    alone = [{name: value} for name, value in choices.items()]
    return {name for row in RECIPES if row.conditions in alone for name in row.settings}


def recipe_for(case: Case, given: Mapping[str, Any]) -> Hyperparameters:
    return Hyperparameters(**usual_settings(case, given) | dict(given))
