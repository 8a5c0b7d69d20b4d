"""The InfoGAIL authors' demo.npz: `imgs`, `auxs` and `actions`, in episodes of 100 frames."""

import contextlib
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from recorder.config import ImportConfig
from recorder.episode import Episode, Table
from recorder.importing.log import Maker, Notes, Place
from torcs_sim.env import ACTION_UNITS, AUX_UNITS, ROAD_CAMERA
from torcs_sim.errors import DriveError
from torcs_sim.race import STEP_S

# An array's header is Python source, so NumPy's complaints about one are a parser's.
DAMAGE = OSError, RuntimeError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, SyntaxError, tokenize.TokenError
NAME = "the InfoGAIL authors' demonstrations"
ROW_SHAPES = {"imgs": ROAD_CAMERA.shape, "auxs": (len(AUX_UNITS),), "actions": (len(ACTION_UNITS),)}
EPISODE_FRAMES, SCALE = 100, 200


class _Array(NamedTuple):
    """One that is read a few rows at a time, since the pictures take gigabytes."""

    file: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype

    def take(self, rows: int) -> np.ndarray:
        content = self.file.read(rows * math.prod(self.shape[1:]) * self.dtype.itemsize)
        return np.frombuffer(content, self.dtype).reshape(rows, *self.shape[1:])


def recognises(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".npz"


def read(path: Path, config: ImportConfig, notes: Notes) -> Iterator[Maker]:
    with _refusing_damage(path), zipfile.ZipFile(path) as archive:
        lengths = {array.shape[0] for array in _open(archive, path)}
    if len(lengths) > 1:
        raise DriveError(f"{path}: its imgs, auxs and actions differ in length: make it again")
    notes.converted("aux went back to our order, with velocity in m/s and damage in points; the frames are unchanged")
    notes.converted("Missing: sensors, positions, and what followed each episode's last action, which is left off")
    notes.converted(f"Every {config.steps or EPISODE_FRAMES} frames are taken for an episode (--steps says otherwise)")
    place = Place.of(config, "infogail", notes, in_torcs=True, mode="turn")
    return _makers(path, place, config.steps or EPISODE_FRAMES, notes)


def _makers(path: Path, place: Place, frames: int, notes: Notes) -> Iterator[Maker]:
    with _refusing_damage(path), zipfile.ZipFile(path) as archive:
        arrays = _open(archive, path)
        for first in range(0, total := arrays[0].shape[0], frames):
            images, auxs, actions = (array.take(min(frames, total - first)) for array in arrays)
            if not (np.isfinite(auxs).all() and np.isfinite(actions).all()):
                raise DriveError(
                    f"{path}, rows {first} to {first + len(auxs) - 1}: some numbers are not finite: mend them"
                )
            if len(images) > 1:
                yield partial(_episode, images, auxs, actions, place, whole=len(images) == frames)
            else:
                notes.omissions.append(f"{path}, row {first}: one frame is too few for an episode")


def _episode(images: np.ndarray, auxs: np.ndarray, actions: np.ndarray, place: Place, whole: bool) -> list[Episode]:
    damage, velocity_kmh, before_last, last = np.split(auxs.astype(np.float32), [1, 4, 7], 1)
    aux = np.hstack([velocity_kmh * SCALE / 3.6, last, before_last, damage * SCALE])
    distance_m = np.hstack([0, np.cumsum(aux[:-1, 0])]) * STEP_S
    episode = Episode(
        place.mode,
        STEP_S,
        "imported",
        "finished" if whole else "stopped",
        terminated=False,
        setup=place.setup,
        frames=images,
        aux=Table(aux, AUX_UNITS),
        actions=Table(actions[:-1].astype(np.float32).clip([-1, 0, 0], 1), ACTION_UNITS),
        telemetry={"speed_mps": aux[:, 0], "distance_m": distance_m},
    )
    return [episode]


def _open(archive: zipfile.ZipFile, path: Path) -> list[_Array]:
    arrays = {}
    for name in archive.namelist():
        file = archive.open(name)
        first_version = np.lib.format.read_magic(file) == (1, 0)
        header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, by_columns, dtype = header(file)
        if dtype.hasobject:
            raise DriveError(f"{path}: its {name} holds pickled objects, which could run code: save plain arrays")
        arrays[name.removesuffix(".npy")] = None if by_columns else _Array(file, shape, dtype)
    for name, row_shape in ROW_SHAPES.items():
        if not (array := arrays.get(name)) or array.shape[1:] != row_shape or array.dtype.kind not in "uif":
            raise DriveError(f"{path} lacks {name}, numbers in rows of shape {row_shape}: name an InfoGAIL demo.npz")
    images, auxs, actions = (array for name in ROW_SHAPES if (array := arrays[name]))
    if images.dtype != np.uint8:
        raise DriveError(
            f"{path}: its imgs are {images.dtype}, so their scale is unknown: save them as uint8, 0 to 255"
        )
    return [images, auxs, actions]


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise DriveError(f"{path} is damaged, or no .npz ({error}): fetch it again") from None
