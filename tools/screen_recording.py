"""Demonstrations filmed as a screen recorder would film the game, for experiments that learn from video alone."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from recorder.episode_file import read_episode
from recorder.files import write_whole
from recorder.mp4 import Mp4
from recorder.viewing.spectator import FRAMES_PER_S, Spectator
from torcs_sim.engine.protocol import Camera
from torcs_sim.race import Setup

SCREEN, CRF = Camera(640, 480), 23


def film(episodes: Sequence[Path], folder: Path) -> Path:
    """A video of each, at full render quality and with no controls drawn. Those that are there already are kept."""
    spectator = Spectator(Setup.from_json(read_episode(episodes[0], ()).setup).track, SCREEN)
    with closing(spectator):
        for path in episodes:
            if not (out := folder / f"{path.stem}.mp4").exists():
                episode, video = read_episode(path, ("actions",)), Mp4(SCREEN.width, SCREEN.height, FRAMES_PER_S, CRF)
                video.add(spectator.start(None, {"setup": episode.setup}))
                for action in episode.actions.values:
                    for picture in spectator.step(action, None):
                        video.add(picture)
                write_whole(out, video.finish())
    return folder
