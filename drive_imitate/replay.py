"""replay-laps."""

import contextlib
import itertools
from pathlib import Path
from typing import Any

import numpy as np

from drive_imitate.codes import describe_code, parse_code
from drive_imitate.config import ReplayConfig
from drive_imitate.rollouts.driver import PolicyDriver, on_one_core
from drive_imitate.run import Run
from drive_imitate.scenario import Eyes
from feature_cache.encoder import load_encoder
from recorder.console import count, say
from recorder.files import require_new, write_whole
from recorder.folder import DemoFolder, TaskKind
from recorder.loop import Drive, drive
from recorder.seeds import Purpose, episode_seeds
from recorder.viewing.cockpit import Cockpit
from recorder.viewing.controls import Command
from recorder.viewing.film import Film
from recorder.viewing.saving import save_with_patience
from recorder.viewing.window import has_screen, require_screen
from torcs_sim.race import STEP_S

KEYS = "Digits: code    Arrows or WASD: take the wheel    Enter: hand it back    Space: pause    Esc: quit"


@on_one_core()
def replay_laps(config: ReplayConfig) -> list[dict[str, Any]]:
    """Drive a run's policy with the mean action, and return how each episode ended (the environment's last info)."""
    run = Run.open(config.run)
    scenario = run.scenario_with(config.track, config.steps)
    codes = run.codes if config.code is None else [parse_code(config.code, len(run.policy.prior))]
    if config.video:
        require_new(config.video)
    elif not config.record:
        require_screen("add --video FILE")
    live = not config.video and has_screen()
    say(f"Replaying {run.folder} on {scenario.track}")

    with contextlib.ExitStack() as stack:
        env = stack.enter_context(scenario.make_env("both"))
        if folder := config.record and DemoFolder(config.record):
            folder.prepare(TaskKind(scenario.mode, STEP_S, scenario.track, scenario.car))
        recipe = run.recipe_on(config)
        eyes = Eyes(scenario, load_encoder(recipe) if recipe else None)
        film = stack.enter_context(contextlib.closing(Film(scenario.track))) if config.video else None
        seat = (
            CoDriver(stack.enter_context(contextlib.closing(Cockpit("replay-laps", scenario.track))), run)
            if live
            else None
        )

        endings = []
        for index in itertools.count() if live and not config.episodes else range(config.episodes or len(codes)):
            start, _ = episode_seeds(Purpose.EVALUATION, config.seed, 0, index // len(codes))
            driver = PolicyDriver(run.policy, eyes, codes[index % len(codes)])
            if film:
                film.hud.status = [describe_code(driver.code)]
            driven = drive(env, seat.beside(driver) if seat else driver, start, seat or film)
            if driven.actions:
                endings.append(driven.infos[-1])
                say(f"Episode {index + 1}, {describe_code(driver.code)}: {_describe_ending(driven)}")
                if folder:
                    _record(folder, driven, scenario.mode, seat)
            if seat and seat.quit:
                break
        if film and config.video:
            write_whole(config.video, film.finish())

    for written in filter(None, (config.video, config.record)):
        say(f"Wrote {count(len(endings), 'episode')} to {written}")
    say(f"Next: drive-imitate evaluate{f' {config.run}' if config.run else ''}")
    return endings


class CoDriver:
    """A person beside the policy, who watches, switches its code, and may take the wheel."""

    def __init__(self, cockpit: Cockpit, run: Run) -> None:
        self.cockpit, self.quit = cockpit, False
        self._codes = {str(number): code for number, code in enumerate(run.codes)}
        self._chosen: np.ndarray | None = None  # a code chosen by key stays for later episodes
        cockpit.hud.keys = KEYS

    def beside(self, driver: PolicyDriver) -> "CoDriver":
        self._driver, self._has_wheel = driver, False
        self.corrected: list[bool] = []
        if self._chosen is not None:
            driver.code = self._chosen
        return self

    def __call__(self, observation: Any) -> np.ndarray:
        self._has_wheel = self._has_wheel or self.cockpit.controls.touched()
        self.corrected.append(self._has_wheel)
        return (self.cockpit.controls if self._has_wheel else self._driver)(observation)

    def start(self, observation: Any, info: dict[str, Any]) -> bool:
        self.cockpit.place(observation, info)
        self.cockpit.controls.forget_taps()
        return True

    def step(self, action: np.ndarray, observation: Any, info: dict[str, Any]) -> bool:
        self.cockpit.hud.status = ["You have the wheel" if self._has_wheel else describe_code(self._driver.code)]
        command = self.cockpit.play(action, observation, (Command.CONFIRM, *self._codes))
        if command in self._codes:
            self._driver.code = self._chosen = self._codes[command]
        elif command == Command.CONFIRM:
            self._has_wheel = False
            self.cockpit.controls.forget_taps()
        self.quit = command == Command.QUIT
        return not self.quit


def _describe_ending(driven: Drive) -> str:
    last = driven.infos[-1]
    style = f", {last['style']}" if "style" in last else ""
    seconds = len(driven.actions) * STEP_S
    return f"{driven.outcome.replace('_', ' ')} after {last['distance_m']:.0f} m in {seconds:.1f} s{style}"


def _record(folder: DemoFolder, driven: Drive, mode: str, seat: CoDriver | None) -> Path:
    if not seat:
        return folder.add(driven.to_episode(mode, "policy"))
    corrected = np.array(seat.corrected) if any(seat.corrected) else None
    return save_with_patience(seat.cockpit, folder, driven.to_episode(mode, "policy", corrected))
