"""The stages' sizes and hyperparameters on laps. The command's own options override those that have one."""

import math
from typing import NamedTuple

from drive_imitate.algorithms import dagger, infogail
from drive_imitate.config import TrainConfig
from drive_imitate.models.policy import Shape
from drive_imitate.scenario import Scenario


class LapRecipe(NamedTuple):
    env_steps: int = 360_000  # of imitation
    distil_steps: int = 45_000
    episode_steps: int = 150
    switching_share: float = 0.5  # of the episodes, which switch their code
    switches: tuple[int, ...] = 2, 3, 4  # times
    most_traffic: int = 3  # while imitating; so short an episode meets no more, and their physics is most of its cost
    exploration: tuple[float, float] = 0.1, 0.35  # the first standard deviations of the steering and the pedal
    speed_share: float = 1.0  # of --reward-speed
    caution: float = 1.0  # times that the penalties count
    cloning_epochs: int = 4
    student_cloning_epochs: int = 10  # where there is no teacher
    validations: int = 6
    validation_noise: float = 0.3  # of a teacher's exploration, since its student will not be exact either
    student_validations: int = 2
    validation_laps: int = 6
    student_noise: float = 0.5  # as a share of the teacher's exploration
    speed_scatter: float = 0.0  # as a share of the speed, in what the student is asked about
    shortest_wave_m: float = 60  # of those by which a student reads its place on the track
    teacher: Shape = Shape(widths=(128, 128), silu=True)
    student: Shape = Shape(widths=(256, 256, 128), silu=True)
    imitation: infogail.Hyperparameters = infogail.Hyperparameters()
    distillation: dagger.Hyperparameters = dagger.Hyperparameters()


STYLED_SPEED_SHARE = 0.02  # any more would make every style a fast one
RACING_CRITIC_WEIGHT = 0.15  # any more would hold the policy to the demonstrator's pace
TRAFFIC_CAUTION = 4.0
VALIDATION_EVERY = 15_000  # steps, at the least; a validation drives about a third as many
UNCLONED_GAIN = 1.5  # in steps, for a policy that has no actions to start from
WITHOUT_TEACHER_STEPS = {"sensors": 360_000, "camera": 72_000}
BY_SENSORS = LapRecipe()
BY_CAMERA = LapRecipe(
    distil_steps=30_000,
    speed_scatter=0.1,
    student=Shape(channels=(24, 48), widths=(256, 256, 128), silu=True),
    distillation=dagger.Hyperparameters(batch=128),
)


def lap_recipe(scenario: Scenario, config: TrainConfig) -> LapRecipe:
    recipe = BY_CAMERA if scenario.observe == "camera" else BY_SENSORS
    usual_steps = recipe.env_steps if config.has_teacher else WITHOUT_TEACHER_STEPS[scenario.observe]
    usual_steps = round(usual_steps * (1 if config.reads_actions else UNCLONED_GAIN))
    env_steps = config.env_steps or usual_steps
    distil_steps = config.distil_steps or math.ceil(recipe.distil_steps * env_steps / usual_steps)
    return recipe._replace(
        env_steps=env_steps,
        validations=min(recipe.validations, math.ceil(env_steps / VALIDATION_EVERY)),
        student_validations=min(recipe.student_validations, math.ceil(distil_steps / VALIDATION_EVERY)),
        distil_steps=distil_steps,
        speed_share=STYLED_SPEED_SHARE if config.latent else 1.0,
        caution=TRAFFIC_CAUTION if scenario.traffic else 1.0,
        imitation=recipe.imitation._replace(critic_weight=RACING_CRITIC_WEIGHT if config.is_racing else 1.0),
    )
