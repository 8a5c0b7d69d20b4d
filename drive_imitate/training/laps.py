"""Training on laps: discover the styles, clone them on the state, imitate by driving, and distil the result.

The teacher that the first stages make reads the game's state. The student, which is stored, reads only its observation.
"""

import contextlib
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch

from drive_imitate.algorithms.cloning import clone, looking_ahead
from drive_imitate.algorithms.dagger import Dagger
from drive_imitate.algorithms.infogail import InfoGail
from drive_imitate.config import TrainConfig
from drive_imitate.data.trajectory import Trajectory, no_features, sample_steps
from drive_imitate.demonstrations import Demonstrations
from drive_imitate.driving.laps import mostly_from_grid
from drive_imitate.driving.pedal import ONE_PEDAL, from_controls, with_two_pedals
from drive_imitate.journal import Journal
from drive_imitate.models.codes import style_of
from drive_imitate.models.policy import Guess, Interface, Policy
from drive_imitate.recipes import lap_recipe
from drive_imitate.rollouts.collector import PRIVILEGED, Collector
from drive_imitate.rollouts.driver import on_one_core
from drive_imitate.run import Run
from drive_imitate.scenario import PLACE, Scenario
from drive_imitate.task_settings import ECHOES
from drive_imitate.training.lap_data import LapData, discover
from drive_imitate.training.lap_world import LapClassroom, LapWorld
from drive_imitate.training.stages import Part, run_stages
from feature_cache.cache import FeatureCache
from recorder.console import say
from torcs_sim.env import MAX_STEPS

USUAL_ACTIONS = Guess((0, 0.3), (0.5, 1.0))
SAMPLE_STEPS, SAMPLE_EPISODE_STEPS = 2000, 25  # from which a student's inputs are scaled
LOOKAHEAD_STEPS = 3


@on_one_core()
def train_on_laps(
    demonstrations: Demonstrations, config: TrainConfig, after_cloning: Callable[[Policy], None] | None
) -> Run:
    data = discover(demonstrations, config)
    demonstrations = replace(demonstrations, scenario=_as_driven(demonstrations.scenario, data, config))
    say(f"The task is {demonstrations.scenario}")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        training = _Training(demonstrations, data, config)
        if after_cloning:
            after_cloning(training.teacher if config.has_teacher else training.student)
        codes = dict(zip((lap.path for lap in data.laps), data.codes, strict=True))
        first, own = with_two_pedals(training.student), list(map(codes.get, demonstrations.paths))
        road = demonstrations.scenario.road()
        with contextlib.closing(
            Journal(config, demonstrations, first, lambda: own, training.encoder, road, styles=data.styles)
        ) as journal:
            if config.algo != "bc":
                with contextlib.closing(training.parts(journal)) as parts:
                    run_stages(parts, config, journal)
            return journal.finish()


class _Training:
    """Making one clones the teacher and the student."""

    def __init__(self, demonstrations: Demonstrations, data: LapData, config: TrainConfig) -> None:
        self._demonstrations, self._scenario = demonstrations, demonstrations.scenario
        self._data, self._config = data, config
        self._recipe, self._rng = lap_recipe(self._scenario, config), np.random.default_rng(config.seed)
        sees = self._scenario.observe == "camera"
        self._cache = FeatureCache.of(config, demonstrations.paths[0]) if sees else None
        self.encoder = self._cache.recipe if self._cache else None
        if config.has_teacher:
            self._targets = self._cloning_targets(self._in_state())
            self.teacher = self._clone_teacher()
            self.student = self._first_student()
        else:
            self._targets = self._cloning_targets(self._as_observed())
            self.student = self._clone_student()

    def parts(self, journal: Journal) -> Generator[Part]:
        """Each stage is made once the one before has ended, and has its games only while it runs."""
        config, recipe, scenario = self._config, self._recipe, self._scenario

        def keep(iteration: int) -> None:
            journal.keep(iteration, with_two_pedals(self.student))

        if not config.has_teacher:
            with self._world(scenario) as world:
                yield Part(self._imitation(self.student, world), world.validate, recipe.validations, keep, True)
            return
        blind = replace(scenario, observe=PRIVILEGED, traffic=min(scenario.traffic, recipe.most_traffic))
        with self._world(blind, by_state=True) as world:
            yield Part(self._imitation(self.teacher, world), world.validate, recipe.validations, None, True)
        with self._world(scenario) as world:
            classroom = LapClassroom(world, self.teacher, self._data.view, recipe)
            distillation = Dagger(self.student, classroom, recipe.distil_steps, config.seed, recipe.distillation)
            yield Part(distillation, world.validate, recipe.student_validations, keep)

    @contextlib.contextmanager
    def _world(self, scenario: Scenario, by_state: bool = False) -> Iterator[LapWorld]:
        config, encoder = self._config, None if by_state else self.encoder
        with Collector(scenario, self._data.view, encoder, config.workers, config.ray) as collector:
            yield LapWorld(collector, self._data, config, self._recipe, by_state)

    def _imitation(self, policy: Policy, world: LapWorld) -> InfoGail:
        recipe = self._recipe
        return InfoGail(policy, world, self._targets, recipe.env_steps, self._config, recipe.imitation)

    def _in_state(self) -> Iterator[Trajectory]:
        """Each lap, whole."""
        episodes = dict(zip(self._demonstrations.paths, self._demonstrations.episodes, strict=True))
        for lap, code in zip(self._data.laps, self._data.codes, strict=True):
            actions = self._demonstrations.actions_of(episodes[lap.path])
            yield Trajectory(no_features(len(lap.states)), self._data.view(lap.states, style_of(code)), actions, code)

    def _as_observed(self) -> Iterator[Trajectory]:
        episodes = dict(zip(self._demonstrations.paths, self._demonstrations.trajectories(self._cache), strict=True))
        return (episodes[lap.path] for lap in self._data.laps)

    def _cloning_targets(self, whole: Iterator[Trajectory]) -> list[Trajectory]:
        """Without actions, their actions have no columns."""
        targets = []
        for episode, lap, code in zip(whole, self._data.laps, self._data.codes, strict=True):
            actions = from_controls(episode.actions) if self._config.reads_actions else episode.actions
            coded = replace(episode, actions=actions, code=code)
            targets += [looking_ahead(coded.stretch(*each), LOOKAHEAD_STEPS) for each in lap.stretches]
        return targets

    def _clone_teacher(self) -> Policy:
        """The state comes scaled. What no demonstration shows of it has no effect until the teacher drives."""
        teacher = self._new_policy(
            self._targets, Interface(ONE_PEDAL, self._recipe.exploration, [], shape=self._recipe.teacher)
        )
        teacher.vector_mean.zero_()
        teacher.vector_gain.fill_(1)
        teacher.from_rest.weight.data[:, self._data.view.demonstrable : len(teacher.vector_mean)] = 0
        return self._clone(teacher, self._recipe.cloning_epochs)

    def _clone_student(self) -> Policy:
        echoes = () if self._config.past_actions else ECHOES
        return self._clone(self._new_student(self._targets, echoes), self._recipe.student_cloning_epochs)

    def _first_student(self) -> Policy:
        """After one short lesson from the clone, which also shows what its inputs are like."""
        recipe = self._recipe
        with self._world(self._scenario) as world:
            steps = min(SAMPLE_STEPS, max(SAMPLE_EPISODE_STEPS, recipe.distil_steps))
            stints = world.drive(self.teacher, steps, 0, 1.0, True, SAMPLE_EPISODE_STEPS)
            student = self._new_student(stints, ())
            classroom = LapClassroom(world, self.teacher, self._data.view, recipe)
            Dagger(student, classroom, steps, self._config.seed, recipe.distillation).learn(stints, 0)
        return student

    def _new_student(self, episodes: Sequence[Trajectory], hidden: Sequence[str]) -> Policy:
        """Training's episodes end at the first crash, so it would not know what to make of damage."""
        recipe, columns, length_m = self._recipe, self._scenario.columns, float(self._data.view.lengths_m[0])
        unseen = [index for index, name in enumerate(columns) if name in (*hidden, "damage")]
        shape = recipe.student._replace(waves=round(length_m / recipe.shortest_wave_m) * (PLACE in columns))
        student = self._new_policy(episodes, Interface(ONE_PEDAL, recipe.exploration, unseen, shape=shape))
        if shape.waves:
            student.read_place(columns.index(PLACE), length_m)
        return student

    def _new_policy(self, episodes: Sequence[Trajectory], interface: Interface) -> Policy:
        """One that clones the demonstrations by itself takes its scales from their actions. The rest have fixed ones."""
        sample = sample_steps(episodes, SAMPLE_STEPS, self._rng, self._data.device)
        is_clone = self._config.reads_actions and not self._config.has_teacher
        sample = sample if is_clone else sample._replace(actions=sample.actions[:, :0])
        policy = Policy.for_steps(sample, interface._replace(usual_actions=USUAL_ACTIONS))
        policy.prior = policy.prior.new_tensor(self._data.space.prior)
        if not is_clone:
            policy.output.weight.data *= 0.1  # so that it begins with the usual actions
            policy.output.bias.data.zero_()
        return policy

    def _clone(self, policy: Policy, epochs: int) -> Policy:
        if self._config.reads_actions:
            clone(policy, self._targets, True, self._rng, epochs)
        else:
            self._targets = []
        return policy


def _as_driven(scenario: Scenario, data: LapData, config: TrainConfig) -> Scenario:
    """A policy drives whole laps, and from the grid, if most of its demonstrations did."""
    whole = 2 * sum(bool(lap.time_s) for lap in data.laps) > len(data.laps)
    scenario = replace(scenario, start=config.start or ("grid" if mostly_from_grid(data.laps) else "rolling"))
    return replace(scenario, laps=1, steps=MAX_STEPS) if whole else scenario
