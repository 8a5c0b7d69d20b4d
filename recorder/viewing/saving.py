"""Saving an episode that a person drove, which cannot simply be driven again."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from recorder.episode import Episode
from recorder.folder import DemoFolder
from recorder.viewing.cockpit import Cockpit
from recorder.viewing.controls import Command
from torcs_sim.errors import DriveError


def save_with_patience(cockpit: Cockpit, folder: DemoFolder, episode: Episode) -> Path:
    """Keep the window alive while the file is written. If that fails, hold the episode until there is room.

    The next episode begins only after this one is safe, so no more than one is ever at risk.
    """
    with ThreadPoolExecutor(1) as background:
        while True:
            saving = background.submit(folder.add, episode)
            cockpit.show_until(["Saving"], saving.done)
            try:
                return saving.result()
            except OSError as error:
                cockpit.controls.commands.clear()  # an Esc pressed before this was known must not give the episode up
                problem = [f"Not saved: {error.strerror}", "Free some space and press Enter. Esc gives the episode up."]
                if cockpit.ask(problem, (Command.CONFIRM,)) == Command.QUIT:
                    raise DriveError(
                        f"the last episode could not be saved in {folder.path} ({error.strerror}): "
                        "the earlier ones are safe; free some space and run this again"
                    ) from None
