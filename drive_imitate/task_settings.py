"""The few things that the learner, which knows no task, must be told about each."""

from dataclasses import replace

import numpy as np
from gymnasium.spaces import Box

from drive_imitate.config import LearningConfig, TrainConfig
from drive_imitate.demonstrations import VIDEO_COLUMNS
from drive_imitate.driving.rewards import Caution
from drive_imitate.learning.coaching import Practice, strange_road_risk_m
from drive_imitate.learning.tuning import Tuning, paper_tuning
from drive_imitate.models.policy import Guess, Interface
from drive_imitate.models.symmetry import SymmetricCoach
from drive_imitate.scenario import Scenario
from torcs_sim import any_env, surroundings
from torcs_sim.env import PAST_ACTION_UNITS, action_space
from torcs_sim.errors import DriveError

ENV_STEPS = {"turn": 6_000, "pass": 12_000, "lap": 24_000}
RACING_STEPS, LESSON_STEPS = 72_000, 48_000
OTHER_ENV_STEPS, ANY_ENV_STEPS = 18_000, 48_000
WATCHING_STEPS, WATCHING_LAP_STEPS = 18_000, 36_000  # without actions, in our own tasks
VIDEO_LAP_STEPS = 24_000
BATCH_STEPS, LAP_BATCH_STEPS = 1_200, 2_500
EXPLORATION = (0.03, 0.12, 0.02)  # the accelerator acts slowly, so only large changes show in the reward
ECHOES = (*PAST_ACTION_UNITS, "velocity_y", "velocity_z")  # of the last actions; the sideslip follows the steering
LOOKAHEAD_S = 0.3
STRAIGHTS_EXPLORATION = (0.015, 0.12, 0.02)  # on a straight, all the steering is smaller than a corner's noise
RACING_EXPLORATION = (0.022, 0.25, 0.04)
PAPER_EXPLORATION = (0.06, 0.03, 0.03)
ANY_EXPLORATION = 0.15  # of half an action's range
# Their steps are mostly far shorter than 0.1 s, and a body that balances needs a closer fit than a car does.
ANY_TUNING = Tuning(discount=0.99, fewest_cloning_updates=2500)
RACING_TUNING = Tuning(
    discount=0.97,
    gae_lambda=0.9,
    cloning_share=0.4,
    imitation_weight=0.15,
    following=0.2,
    surroundings_size=surroundings.SIZE,
    validation_episodes=16,
)
WARY = Practice(
    steps=240_000,
    exploration=(0.03, *RACING_EXPLORATION[1:]),
    tuning=replace(
        RACING_TUNING,
        policy=SymmetricCoach,
        discount=0.95,
        gae_lambda=0.8,
        damping=0.01,
        following=0.1,
        cloning_share=0.001,  # its clone is too poor to hold on to
        imitation_weight=0.01,
        caution=Caution(8, strange_road_risk_m),
    ),
)
PAPER_REWARDS = {"turn": (1.2, 0.2), "pass": (2.0, 0.1)}  # for staying alive, and the critic's weight
DRIVING_ACTIONS, DRIVING_SPEED = Guess((0, 0.3, 0), (0.07, 0.25, 0.06)), Guess((25,), (8,))


def env_steps_for(scenario: Scenario, config: LearningConfig) -> int:
    if _races(scenario, config):
        return config.env_steps or (LESSON_STEPS if coach_steps_for(scenario, config) else RACING_STEPS)
    lap_steps = VIDEO_LAP_STEPS if scenario.columns == VIDEO_COLUMNS else WATCHING_LAP_STEPS
    watching = lap_steps if scenario.mode == "lap" else WATCHING_STEPS
    ours = ENV_STEPS.get(scenario.mode, OTHER_ENV_STEPS) if config.reads_actions else watching
    return config.env_steps or (ANY_ENV_STEPS if scenario.simulator == any_env.SIMULATOR else ours)


def can_be_coached(config: LearningConfig) -> bool:
    """A coach knows only how to go far. It keeps no styles, and users' own rewards expect the policy's observation."""
    only_speed = config.reward_speed and not (config.latent or config.continuous or config.rewards)
    return bool(only_speed) and config.networks == "small" and config.algo != "bc" and config.preset != "laps"


def coach_steps_for(scenario: Scenario, config: LearningConfig) -> int:
    """Several tracks are taken to be practice for others."""
    is_wary = config.pace == "wary" or (config.pace == "auto" and scenario.more_tracks)
    if is_wary and _races(scenario, config) and scenario.observe == "camera" and can_be_coached(config):
        in_proportion = WARY.steps * (config.env_steps or LESSON_STEPS) // LESSON_STEPS
        return in_proportion if config.coach_steps is None else config.coach_steps
    return 0


def require_possible_coach(scenario: Scenario, config: LearningConfig) -> None:
    if config.pace == "wary" and config.coach_steps == 0:
        raise DriveError("a wary pace is the coach's, and --coach-steps is 0: give it some steps, or set --pace auto")
    if (config.coach_steps or config.pace == "wary") and not coach_steps_for(scenario, config):
        raise DriveError(
            "a coach is for a wary pace on laps by the camera, with actions, --latent 0, the small networks, a reward "
            "for speed and none of your own: change those, or leave --coach-steps and --pace out and give --env-steps"
        )


def batch_steps_for(scenario: Scenario, config: LearningConfig) -> int:
    races_itself = _races(scenario, config) and not coach_steps_for(scenario, config)
    return config.batch_steps or (LAP_BATCH_STEPS if races_itself else BATCH_STEPS)


def interface_for(scenario: Scenario, config: TrainConfig) -> Interface:
    if scenario.observe == "state":
        with scenario.make_env() as env:
            return _any_interface(env.action_space)
    hidden = [index for index, name in enumerate(scenario.columns) if name in ECHOES and not config.past_actions]
    if config.preset == "paper":
        return Interface(action_space(), PAPER_EXPLORATION, hidden, 1, DRIVING_ACTIONS, DRIVING_SPEED)
    exploration = STRAIGHTS_EXPLORATION if scenario.mode in ("pass", "lap") else EXPLORATION
    exploration = RACING_EXPLORATION if _races(scenario, config) else exploration
    lookahead_steps = max(1, int(LOOKAHEAD_S / scenario.dt_s + 0.01))
    return Interface(action_space(), exploration, hidden, lookahead_steps, DRIVING_ACTIONS, DRIVING_SPEED)


def tuning_for(scenario: Scenario, config: TrainConfig) -> Tuning:
    if config.preset == "paper":
        return paper_tuning(*PAPER_REWARDS.get(scenario.mode, PAPER_REWARDS["pass"]))
    if _races(scenario, config):
        return RACING_TUNING
    if scenario.mode == "lap" and not config.reads_actions:
        return Tuning(validation_episodes=4)  # since BCO validates often
    return ANY_TUNING if scenario.simulator == any_env.SIMULATOR else Tuning()


def _races(scenario: Scenario, config: LearningConfig) -> bool:
    """Whether the clone is good enough, and the game tells enough, to go on past the demonstrator."""
    return (scenario.mode, scenario.simulator) == ("lap", "torcs") and config.reads_actions


def _any_interface(actions: Box) -> Interface:
    bounded = actions.bounded_below & actions.bounded_above
    low, high = np.where(bounded, actions.low, -1).astype(float), np.where(bounded, actions.high, 1).astype(float)
    reach = np.maximum(high - low, 1e-6) / 2
    return Interface(
        actions, (ANY_EXPLORATION * reach).tolist(), [], 1, Guess((low + reach).tolist(), (reach / 2).tolist())
    )
