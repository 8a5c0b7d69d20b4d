"""A run's run.json: all about it but its networks. docs/formats.md describes it."""

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from safetensors import SafetensorError

from drive_imitate.env_spec import EnvSpec
from drive_imitate.runs.migration import description_from_v1
from drive_imitate.runs.sealing import read_json, write_json
from feature_cache.config import EncoderConfig
from torcs_sim.errors import DriveError

FORMAT, VERSION = "drive-imitate-run", 2
DESCRIPTION = "run.json"
ENCODER_KEYS = {"backbone", "resolution", "weights_sha256"}
HOLD_OUT_EVERY, HOLD_OUT_FROM = 5, 10  # episodes


class Sources(NamedTuple):
    """Where a run's demonstrations and features lay. They are stored relative to it, so a project can move whole."""

    taught: Sequence[Path] = ()
    held_out: Sequence[Path] = ()  # from discovery and the posterior
    cache: Path = EncoderConfig.cache

    @classmethod
    def holding_out(cls, paths: Sequence[Path], needed: int, cache: Path) -> Sources:
        held_out = paths[HOLD_OUT_EVERY - 1 :: HOLD_OUT_EVERY]
        if len(paths) < max(HOLD_OUT_FROM, needed + len(held_out)):
            return cls(paths, (), cache)
        return cls([path for number, path in enumerate(paths, 1) if number % HOLD_OUT_EVERY], held_out, cache)

    def in_order(self) -> list[Path]:
        paths = list(self.taught)
        for number, path in enumerate(self.held_out, 1):
            paths.insert(number * HOLD_OUT_EVERY - 1, path)
        return paths

    def to_json(self, folder: Path) -> dict[str, Any]:
        def relative(path: Path) -> str:
            return os.path.relpath(path.resolve(), folder.resolve())

        lists = {name: list(map(relative, getattr(self, name))) for name in ("taught", "held_out")}
        return {**lists, "cache": relative(self.cache)}

    @classmethod
    def from_json(cls, stored: dict[str, Any], folder: Path) -> Sources:
        """Of what is still there."""
        taught, held_out = (
            [path for each in stored.get(name, ()) if (path := (folder / each).resolve()).is_file()]
            for name in ("taught", "held_out")
        )
        cache = (folder / stored["cache"]).resolve() if stored else None
        return cls(taught, held_out, cache if cache and cache.is_dir() else EncoderConfig.cache)


@dataclass(frozen=True)
class Description:
    folder: Path
    spec: EnvSpec
    encoder: dict[str, Any] | None  # the recipe that it was trained with
    median_distance_m: float | None  # the demonstrations'
    settings: dict[str, Any]  # all of them, as it began
    provenance: dict[str, Any]  # library versions, demonstrations, what was chosen, the iteration kept, and so on
    sources: Sources
    version: int

    def write(self) -> None:
        described = {name: getattr(self, name) for name in ("encoder", "median_distance_m", "settings", "provenance")}
        content = {"format": FORMAT, "version": VERSION, "scenario": asdict(self.spec), **described}
        write_json(self.folder / DESCRIPTION, {**content, "sources": self.sources.to_json(self.folder)})


def read_description(folder: Path) -> Description:
    if not (folder / DESCRIPTION).exists():
        raise DriveError(f"{folder} is not a run, since it has no {DESCRIPTION}: name a folder that train-driver wrote")
    with reading(folder / DESCRIPTION):
        stored, is_sealed = read_json(folder / DESCRIPTION)
        if stored["format"] != FORMAT:
            raise ValueError(f"its format is {stored['format']}")
        if stored["version"] == 1:
            stored = description_from_v1(stored, folder)
        elif stored["version"] != VERSION:
            raise DriveError(f"{folder / DESCRIPTION} has format version {stored['version']!r}: upgrade drive-imitate")
        elif not is_sealed:
            raise ValueError("it has lost its checksum")
        encoder, distance_m = stored["encoder"], stored["median_distance_m"]
        if not (encoder is None or encoder.keys() >= ENCODER_KEYS) or not math.isfinite(distance_m or 0):
            raise ValueError("its encoder or its median distance makes no sense")
        spec, sources = TypeAdapter(EnvSpec).validate_python(stored["scenario"]), stored["sources"]
        about = dict(stored["settings"]), dict(stored["provenance"]), Sources.from_json(sources, folder)
        return Description(folder, spec, encoder, distance_m, *about, stored["version"])


@contextlib.contextmanager
def reading(path: Path, way_out: str = "restore it from a copy, or train the run again") -> Iterator[None]:
    """Whatever goes wrong is put down to that file."""
    try:
        yield
    except (OSError, AttributeError, LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        raise DriveError(f"{path} is damaged ({cause}): {way_out}") from None
