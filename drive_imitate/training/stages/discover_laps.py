"""Finding the styles of laps from their line and pace, and making a policy for them."""

from dataclasses import replace

import numpy as np

from drive_imitate.algorithms.cloning import looking_ahead
from drive_imitate.data.trajectory import Trajectory, no_features
from drive_imitate.driving.pedal import from_controls
from drive_imitate.driving.profiles import LINE, LapStyles
from drive_imitate.driving.styles import find_styles
from drive_imitate.env_spec import ECHOES
from drive_imitate.models.codes import CodeSpace, style_of
from drive_imitate.training.lap_policies import new_student, new_teacher
from drive_imitate.training.lap_world import LapWorld
from drive_imitate.training.stages.base import Stage
from recorder.console import count, say, say_of


class DiscoverLaps(Stage):
    def begin(self) -> None:
        plan, hyper, training = self.plan, self.hyper, self.training
        styles, found = find_styles(plan.laps, np.array([each.length_m for each in plan.spec.roads()]), hyper)
        say_of(
            [lap.path for lap, style in zip(plan.laps, found, strict=True) if style is None],
            "Leaving out",
            "like no style",
        )
        sizes = np.bincount([style for style in found if style is not None], minlength=len(styles.profiles))
        space = CodeSpace(sizes / sizes.sum() if hyper.latent else np.zeros(0))
        self._say(styles, sizes)

        laps = [
            (lap, space.of(style, np.zeros(0)))
            for lap, style in zip(plan.laps, found, strict=True)
            if style is not None
        ]
        training.world = world = LapWorld(training, laps, styles, space)
        stretches = self._stretches(world)
        world.targets = stretches if hyper.reads_actions else []
        if hyper.teacher:
            training.policy = new_teacher(plan, stretches, space, world.view)
        else:
            is_cloned = hyper.reads_actions and hyper.warm_start
            training.policy = new_student(plan, stretches, space, () if hyper.past_actions else ECHOES, is_cloned)

    def _stretches(self, world: LapWorld) -> list[Trajectory]:
        """Those worth imitating, as the policy sees them, and with one pedal."""
        episodes, stretches = self.plan.episodes, []
        numbers = {path: number for number, path in enumerate(episodes.paths)}
        for lap, code in world.laps:
            actions = episodes.actions_of(episodes.episodes[number := numbers[lap.path]])
            actions = from_controls(actions) if actions.shape[1] else actions
            if self.hyper.teacher:
                whole = Trajectory(no_features(len(lap.states)), world.view(lap.states, style_of(code)), actions, code)
            else:
                whole = replace(self.training.episodes[number], actions=actions, code=code)
            stretches += [looking_ahead(whole.stretch(*each), self.plan.lookahead_steps) for each in lap.stretches]
        return stretches

    def _say(self, styles: LapStyles, sizes: np.ndarray) -> None:
        if (unseen := np.isnan(styles.profiles[0, LINE]).mean()) > 0.02:
            say(f"No clean driving covers {unseen:.0%} of the track, so the line and pace there are a guess")
        if self.hyper.latent == "auto":
            say(f"The demonstrations show {count(len(sizes), 'style') if len(sizes) > 1 else 'only one style'}")
        for style, (size, (least_s, median_s, most_s)) in enumerate(zip(sizes, styles.lap_times_s, strict=True)):
            name = f"Code {style}" if self.hyper.latent else "The driving"
            times = f", with laps of {median_s:.1f} s ({least_s:.1f} to {most_s:.1f})" if median_s > 0 else ""
            say(
                f"{name} has {count(size, 'episode')}{times}" if size else f"{name} is empty, so it will not be trained"
            )
