"""A person's recording session: count down, drive, then keep, redo or undo."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from recorder.console import say
from recorder.episode_file import read_episode
from recorder.folder import DemoFolder, episodes_in
from recorder.loop import Drive, drive
from recorder.seeds import Purpose, episode_seeds
from recorder.viewing.cockpit import Cockpit
from recorder.viewing.controls import Command
from recorder.viewing.saving import save_with_patience
from torcs_sim.env import MAX_STEPS, TorcsEnv
from torcs_sim.scr.gym_torcs import GymTorcsEnv

KEYS = "Arrows or WASD: drive    Enter: keep    R: redo    U: undo last    T: practise    Space: pause    Esc: quit"
COMMANDS = (Command.REDO, Command.UNDO, Command.PRACTICE)
LAST_LOOK_S = 2.0
FAILURES = {"collision": "Crashed", "off_road": "Off the road", "stuck": "Stuck"}


class Session:
    """It is also the watcher of its own episodes."""

    def __init__(
        self, env: TorcsEnv | GymTorcsEnv, cockpit: Cockpit, folder: DemoFolder, mode: str, episodes: int
    ) -> None:
        self._env, self._cockpit, self._folder, self._mode, self._episodes = env, cockpit, folder, mode, episodes
        self.kept: list[Path] = []
        self._styles = Counter(read_episode(path, parts=()).style for path in episodes_in(folder.path))
        self._practising = False
        self._command: str | None = None  # what ended the last episode, if a key did
        self._note: str | None = None  # what became of it; None before the first
        cockpit.hud.keys = KEYS

    def run(self, seed: int) -> list[Path]:
        practices = 0
        while len(self.kept) < self._episodes and self._command != Command.QUIT:
            if self._practising:
                start, _ = episode_seeds(Purpose.PRACTICE, seed, 0, practices)
            else:  # as for scripts, it follows from the file's number, so adding to a folder never repeats a start
                start, _ = episode_seeds(Purpose.RECORDING, seed, 0, self._folder.next_number())
            driven = drive(self._env, self._cockpit.controls, start, watcher=self)
            self._command = self._decide(driven)
            self._obey(driven)
            practices += self._command != Command.REDO
            if len(self.kept) == self._episodes:
                self._command = self._cockpit.ask(["That was the last", "U undoes it"], (Command.UNDO,), LAST_LOOK_S)
                self._obey(driven)
        return self.kept

    def start(self, observation: Any, info: dict[str, Any]) -> bool:
        self._cockpit.place(observation, info)
        self._show_status(elapsed_steps=0)
        self._command = None
        if self._note is None:
            self._note = ""
            command = self._cockpit.ask(
                ["Ready?", "Enter starts. T practises without saving."], (Command.CONFIRM, Command.PRACTICE)
            )
            self._command = None if command == Command.CONFIRM else command
        self._command = self._command or self._cockpit.count_down(COMMANDS, self._note)
        return self._command is None

    def step(self, action: np.ndarray, observation: Any, info: dict[str, Any]) -> bool:
        self._show_status(self._elapsed_steps + 1)
        self._command = self._cockpit.play(action, observation, (Command.CONFIRM, *COMMANDS))
        return self._command is None

    def _decide(self, driven: Drive) -> str | None:
        """An episode that lasted is kept without asking, so the next follows at once. A failed one is offered again."""
        if driven.outcome == "finished" and self._command == Command.QUIT and not self._practising:
            self._cockpit.controls.commands.append(Command.QUIT)  # it was whole: keep it first
            return Command.CONFIRM
        if self._command or self._practising:
            return self._command
        if driven.terminated:
            choices = "R drives it again. Enter keeps it: training stops 2 s before the end."
            return self._cockpit.ask([FAILURES[driven.outcome], choices], (Command.CONFIRM, *COMMANDS))
        return Command.CONFIRM

    def _obey(self, driven: Drive) -> None:
        self._note = ""
        if self._command == Command.CONFIRM and not self._practising:
            episode = driven.to_episode(self._mode, "human")
            self.kept.append(path := save_with_patience(self._cockpit, self._folder, episode))
            self._styles[episode.style] += 1
            self._note = f"Kept {path.name}{f' ({episode.style})' if episode.style else ''}"
        elif self._command == Command.UNDO and self.kept:
            self._styles[read_episode(path := self.kept.pop(), parts=()).style] -= 1
            self._note = f"Moved {path.name} to {self._folder.discard(path).parent}"
        elif self._command == Command.UNDO:
            self._note = "Nothing from this session is left to undo"
        elif self._command == Command.PRACTICE:
            self._practising = not self._practising
        if self._note:
            say(self._note)

    def _show_status(self, elapsed_steps: int) -> None:
        self._elapsed_steps = elapsed_steps
        steps, dt_s = self._env.steps, self._env.layout.dt_s
        styles = [f"{self._styles[style]} {style}" for style in self._env.styles]
        self._cockpit.hud.status = [
            "Practice: nothing is saved" if self._practising else f"Episode {len(self.kept) + 1} of {self._episodes}",
            f"{elapsed_steps * dt_s:.0f} s" if steps == MAX_STEPS else f"{(steps - elapsed_steps) * dt_s:.0f} s left",
            f"{self._styles.total()} in the folder{': ' if styles else ''}{', '.join(styles)}",
        ]
