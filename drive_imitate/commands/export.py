"""drive-imitate export."""

import re
from pathlib import Path

from drive_imitate.config import ExportConfig
from recorder.console import count, say
from recorder.files import require_new, require_writable, write_whole
from recorder.folder import episodes_in, find_episodes
from recorder.minari_export import write_minari
from torcs_sim.errors import DriveError

MINARI = Path("minari")


def export(config: ExportConfig) -> Path:
    """Write a run as one ONNX file, or demonstrations as a Minari dataset, and return its path."""
    if config.source and (config.source.suffix == ".h5" or episodes_in(config.source)):
        return _export_demonstrations(config.source, config.out)
    from drive_imitate.runs.onnx_model import to_model
    from drive_imitate.runs.run import Run  # demonstrations need not wait for torch

    run = Run.open(config.source)
    require_new(out := config.out or Path(f"{run.folder.resolve().name}.onnx"), ".onnx")
    say(f"Exporting {run.folder}")
    write_whole(out, (model := to_model(run, config.weights)).SerializeToString())
    say(f"Wrote {out}: from {', '.join(each.name for each in model.graph.input)} to action, all in batches")
    return out


def _export_demonstrations(source: Path, wanted: Path | None) -> Path:
    paths = find_episodes([source])
    out = wanted or MINARI / (re.sub(r"[^-\w]", "_", source.resolve().stem) + "-v0")
    if not re.fullmatch(r"[-\w]+-v\d+", out.name):
        raise DriveError(f"{source} holds demonstrations, for a Minari dataset: give --out a name such as turn-v0")
    if out.exists():
        raise DriveError(f"{out} exists already: choose another --out, or remove it")
    require_writable(out.parent)
    say(f"Exporting {count(len(paths), 'episode')} from {source}")
    write_minari(paths, out)
    say(f'Wrote {out}. With MINARI_DATASETS_PATH={out.parent}, minari.load_dataset("{out.name}") opens it.')
    return out
