"""replay-laps."""

import contextlib
import itertools
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from drive_imitate.commands.co_driver import CoDriver
from drive_imitate.commands.racing import race_on_server
from drive_imitate.config import ReplayConfig
from drive_imitate.rollouts.code_text import parse_code
from drive_imitate.rollouts.driver import Eyes, PolicyDriver, on_one_core
from drive_imitate.runs.run import WHOLE_LAPS, Run
from feature_cache.encoder import load_encoder
from recorder.console import count, say, say_next
from recorder.files import require_new, write_whole
from recorder.folder import DemoFolder
from recorder.loop import Drive, drive
from recorder.seeds import Purpose, episode_seeds
from recorder.viewing.cockpit import Cockpit
from recorder.viewing.film import Film, PlainFilm
from recorder.viewing.saving import save_with_patience
from recorder.viewing.window import has_screen, require_screen
from torcs_sim.errors import DriveError


@on_one_core()
def replay_laps(config: ReplayConfig) -> list[dict[str, Any]]:
    """Drive a run's policy with the mean action, and return how each episode ended (the environment's last info)."""
    run = Run.open(config.run)
    laps_well, switch_steps = (
        (run.spec.mode, run.spec.simulator) == ("lap", "torcs"),
        run.switch_steps_for(config),
    )
    if laps_well and not (config.laps or config.steps or config.record or config.scr):
        config = replace(config, laps=1)
    spec, chase = run.spec_for(config), config.camera == "chase"
    space, in_torcs = run.policy.codes, spec.simulator == "torcs"
    codes = run.codes if config.code is None else [parse_code(config.code, space)]
    if config.scr:
        return race_on_server(run, codes[0], config)
    has_window = spec.observe != "state"
    if chase and not in_torcs:
        raise DriveError(f"{spec.simulator} has no chase camera: leave --camera out")
    if config.video and not spec.has_paths:
        raise DriveError(f"{spec.mode} is not filmed: leave --video out")
    if config.video:
        require_new(config.video, ".mp4")
    elif has_window and not config.record:
        require_screen("add --video FILE")
    live = has_window and not config.video and has_screen()

    with contextlib.ExitStack() as stack:
        env = stack.enter_context(spec.make_env("both"))
        say(f"Replaying {run.folder}: {spec}")
        if folder := config.record and DemoFolder(config.record):
            folder.prepare(spec.kind)
        recipe = run.recipe_on(config)
        eyes = Eyes(spec, load_encoder(recipe) if recipe else None)
        film: Film | PlainFilm | None = None
        if config.video:
            film = (
                stack.enter_context(contextlib.closing(Film(spec.track or "", chase)))
                if in_torcs
                else PlainFilm(spec.dt_s)
            )
        seat = None
        if live:
            cockpit = Cockpit("replay-laps", spec.kind, spec.observe == "camera", chase)
            seat = CoDriver(stack.enter_context(contextlib.closing(cockpit)), run)

        endings = []
        for index in itertools.count() if live and not config.episodes else range(config.episodes or len(codes)):
            if folder:  # what is recorded may be trained on, so it must stay off evaluation's starts
                start, _ = episode_seeds(Purpose.RECORDING, config.seed, 0, folder.next_number())
            else:
                start, _ = episode_seeds(Purpose.EVALUATION, config.seed, 0, index // len(codes))
            driver = PolicyDriver(run.policy.actor(), eyes, codes[index % len(codes)], switch_steps=switch_steps)
            if isinstance(film, Film):
                film.caption = driver.describe
            driven = drive(env, seat.beside(driver) if seat else driver, start, seat or film)
            if driven.outcome != "stopped" or (seat and any(seat.corrected)):
                endings.append(driven.infos[-1])
                name = "switching codes" if switch_steps else driver.describe()
                say(f"Episode {index + 1}, {name}: {_describe_ending(driven)}")
                if folder:
                    _record(folder, driven, spec.mode, seat)
            if seat and seat.quit:
                break
        if film and config.video:
            write_whole(config.video, film.finish())

    for written in filter(None, (config.video, config.record)):
        say(f"Wrote {count(len(endings), 'episode')} to {written}")
    if spec.mode in ("turn", "pass"):
        say(f"A {spec.mode} run drives its own stretch. {WHOLE_LAPS}")
    say_next("drive-imitate evaluate", config.run)
    return endings


def _describe_ending(driven: Drive) -> str:
    last = driven.infos[-1]
    if "distance_m" not in last:
        return f"{driven.outcome} after {len(driven.actions)} steps, with a return of {sum(driven.rewards):.0f}"
    details = [last["style"]] if "style" in last else []
    details += [f"lap {lap} in {time_s:.2f} s" for lap, time_s in enumerate(last.get("lap_times_s", ()), 1)]
    details += [f"{count(last['overtaken'], 'car')} overtaken"] if last.get("overtaken") else []
    details += [f"damage {last['damage']}"] if "damage" in last else []
    seconds = len(driven.actions) * driven.layout.dt_s
    return ", ".join(
        [f"{driven.outcome.replace('_', ' ')} after {last['distance_m']:.0f} m in {seconds:.1f} s", *details]
    )


def _record(folder: DemoFolder, driven: Drive, mode: str, seat: CoDriver | None) -> Path:
    if not seat:
        return folder.add(driven.to_episode(mode, "policy"))
    corrected = np.array(seat.corrected) if any(seat.corrected) else None
    return save_with_patience(seat.cockpit, folder, driven.to_episode(mode, "policy", corrected))
