"""New policies for laps. They have one pedal until they are stored."""

from collections.abc import Sequence

import numpy as np
import torch

from drive_imitate.data.steps import sample_steps
from drive_imitate.data.trajectory import Trajectory
from drive_imitate.driving.pedal import ONE_PEDAL
from drive_imitate.driving.view import StateView
from drive_imitate.env_spec import PLACE
from drive_imitate.models.codes import CodeSpace
from drive_imitate.models.policy import Guess, Interface, Policy, Shape
from drive_imitate.training.plan import Plan

USUAL_ACTIONS = Guess((0, 0.3), (0.5, 1.0))
SAMPLE_STEPS = 2000  # from which a policy's inputs are scaled


def new_teacher(plan: Plan, episodes: Sequence[Trajectory], codes: CodeSpace, view: StateView) -> Policy:
    """The state comes scaled. What no demonstration shows of it has no effect until the teacher drives."""
    teacher = _new(plan, episodes, codes, Shape.of(plan.hyper)._replace(widths=plan.hyper.teacher_widths), (), False)
    teacher.vector_mean.zero_()
    teacher.vector_gain.fill_(1)
    teacher.from_rest.weight.data[:, view.demonstrable : len(teacher.vector_mean)] = 0
    return teacher


def new_student(
    plan: Plan, episodes: Sequence[Trajectory], codes: CodeSpace, hidden: Sequence[str], is_cloned: bool
) -> Policy:
    """Training's episodes end at the first crash, so it would not know what to make of damage."""
    columns, length_m = plan.spec.columns, plan.spec.roads()[0].length_m
    unseen = [index for index, name in enumerate(columns) if name in (*hidden, "damage")]
    waves = max(1, round(length_m / plan.hyper.place_wave_m)) * (PLACE in columns)
    student = _new(plan, episodes, codes, Shape.of(plan.hyper)._replace(waves=waves), unseen, is_cloned)
    if waves:
        student.read_place(columns.index(PLACE), length_m)
    return student


def _new(
    plan: Plan, episodes: Sequence[Trajectory], codes: CodeSpace, shape: Shape, hidden: Sequence[int], is_cloned: bool
) -> Policy:
    """One that `is_cloned` to stand by itself takes its scales from the demonstrated actions."""
    sample = sample_steps(episodes, SAMPLE_STEPS, np.random.default_rng(plan.hyper.seed), torch.device(plan.device))
    sample = sample if is_cloned else sample._replace(actions=sample.actions[:, :0])
    policy = Policy.for_steps(sample, Interface(ONE_PEDAL, plan.hyper.exploration, hidden, USUAL_ACTIONS, shape=shape))
    policy.prior = policy.prior.new_tensor(codes.prior)
    policy.log_std.requires_grad_(plan.hyper.learns_std)
    if not is_cloned:
        policy.quieten(0.1)
    return policy
