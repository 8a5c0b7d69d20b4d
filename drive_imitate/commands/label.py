"""drive-imitate label."""

from collections import Counter
from pathlib import Path
from typing import Any

from drive_imitate.config import LabelConfig
from drive_imitate.evaluation.labelling import label_laps
from drive_imitate.models.labeller import Labels
from drive_imitate.runs.run import Run
from drive_imitate.tables import to_csv
from recorder.console import count, say
from recorder.files import require_new, write_whole
from recorder.folder import find_episodes
from torcs_sim.errors import DriveError


def label(config: LabelConfig) -> dict[Path, Labels]:
    """Give every step and every episode a code, by the run's posterior."""
    run = Run.open(config.run)
    if not run.policy.code_size:
        raise DriveError(f"{run.folder} was trained without codes: train with --latent 2 or more")
    if not (run.labeller or run.styles):
        raise DriveError(f"{run.folder} holds no posterior: train it again")
    require_new(config.out, ".csv")
    paths = find_episodes(config.demos) or sorted([*run.sources.taught, *run.sources.held_out])
    if not paths:
        raise DriveError(f"the demonstrations of {run.folder} are not where they were: name a folder of episodes")
    folders = sorted({str(path.parent) for path in paths})
    say(f"Labelling {count(len(paths), 'episode')} in {', '.join(folders)} with {run.folder}")
    if run.labeller:
        trajectories = run.read(paths, config, config.cache)
        labels = dict(zip(paths, map(run.labeller, trajectories), strict=True))
    else:
        labels = label_laps(run, paths)

    rows = [row for path, each in labels.items() for row in _rows(path, each, with_folder=len(folders) > 1)]
    write_whole(config.out, to_csv(rows).encode())
    sizes = Counter(each.style for each in labels.values())
    for code in range(run.policy.codes.discrete):
        say(f"Code {code} has {count(sizes[code], 'episode')}")
    say(f"Wrote {count(len(rows), 'row')} to {config.out}")
    return labels


def _rows(path: Path, labels: Labels, with_folder: bool) -> list[dict[str, Any]]:
    whole = {f"episode_continuous_{index}": round(value, 3) for index, value in enumerate(labels.numbers.tolist())}
    return [
        {
            "episode": int(path.stem) if path.stem.isdecimal() else path.stem,
            "step": step,
            "code": style,
            "episode_code": labels.style,
            **{f"continuous_{index}": round(value, 3) for index, value in enumerate(numbers)},
            **whole,
            **({"folder": str(path.parent)} if with_folder else {}),
        }
        for step, (style, numbers) in enumerate(
            zip(labels.step_styles.tolist(), labels.step_numbers.tolist(), strict=True)
        )
    ]
