"""drive-imitate compare."""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from drive_imitate.commands.sweep import SWEEPS
from drive_imitate.config import CompareConfig, EvaluateConfig
from drive_imitate.evaluation.accuracy import POSTERIOR
from drive_imitate.evaluation.intervals import Estimate, mean_interval
from drive_imitate.evaluation.naming import SETTINGS, name_of
from drive_imitate.evaluation.stored import stored_evaluation
from drive_imitate.runs.description import DESCRIPTION
from drive_imitate.runs.folders import RUNS, is_finished
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.runs.run import Run
from drive_imitate.tables import columns_of, to_csv, to_latex
from feature_cache.config import MachineConfig
from recorder.console import count, say, show_table
from recorder.files import require_new, write_whole
from torcs_sim.errors import DriveError

MEASURES = {  # each one's heading and format
    "success": ("succeeds", ".1%"),
    "holds_style": ("worst code holds its style", ".1%"),
    "distance_m": ("distance (m)", ".1f"),
    "reward": ("return", ".0f"),
    "path_gap_m": ("off the paths (m)", ".2f"),
    "step_accuracy": ("accuracy per step", ".1%"),
    "episode_accuracy": ("per episode", ".1%"),
    "line_correlation": ("correlation with the line", ".3f"),
}
UNBOUNDED = "distance_m", "reward", "path_gap_m"
CODE_MEASURES: dict[str, Callable] = {
    "success": np.mean,
    "holds_style": min,
    "distance_m": np.mean,
    "reward": np.mean,
    "path_gap_m": np.mean,
}


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seeds, or one of them."""

    name: str
    seeds: list[int]
    kept_iterations: list[int]
    measures: dict[str, Estimate]


def compare(config: CompareConfig) -> list[Group]:
    """Print a row for each group of runs, and return the groups."""
    if config.plot:
        require_new(config.plot, ".png")
    runs = _grouped([Run.open(folder) for folder in _find(config.runs or [SWEEPS if SWEEPS.is_dir() else RUNS])])
    say(f"Comparing {count(sum(map(len, runs.values())), 'run')} in {count(len(runs), 'group')}")
    scoring = EvaluateConfig(**{each.name: getattr(config, each.name) for each in fields(MachineConfig)})
    evaluated = {
        name: [(run, stored_evaluation(run, scoring, as_before=True)) for run in members]
        for name, members in runs.items()
    }
    _say_how_evaluated(evaluated)
    groups, shown = [], []
    for name, members in evaluated.items():
        groups.append(_summarise(name, members))
        shown += [groups[-1], *(_summarise(name, [each]) for each in members if config.each_seed and len(members) > 1)]
        if baselined := [each for each in members if len(each[1]["accuracy"]) > 1]:
            shown += [_summarise(name, baselined, row["method"]) for row in baselined[0][1]["accuracy"][1:]]

    if config.format == "csv":
        print(to_csv(list(map(_numbers, shown))), end="")
    elif config.format == "latex":
        print(to_latex(list(map(_words, shown))))
    else:
        rows = list(map(_words, shown))
        show_table([{name: row.get(name, "-") for name in columns_of(rows)} for row in rows])
    if config.plot:
        from drive_imitate.reporting.plots import plot_curves, to_png  # matplotlib is slow to import

        histories = {name: [read_metrics(run) for run in members] for name, members in runs.items()}
        write_whole(config.plot, to_png(plot_curves(histories)))
        say(f"Wrote {config.plot}")
    return groups


def _find(sources: Sequence[Path]) -> list[Path]:
    found: dict[Path, Path] = {}
    for source in sources:
        begun = [path.parent for path in sorted(source.rglob(DESCRIPTION))]
        if len(folders := list(filter(is_finished, begun))) < len(begun):
            say(f"Leaving out {count(len(begun) - len(folders), 'unfinished run')} in {source}")
        if not folders:
            raise DriveError(f"there is no finished run in {source}: make some with `drive-imitate sweep`")
        found |= {folder.resolve(): folder for folder in folders}
    return list(found.values())


def _grouped(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """By their demonstrations, their encoder's weights and every setting but the seed."""
    groups = defaultdict(list)
    for run, prefix in zip(runs, _name_demonstrations(runs), strict=True):
        facts = {name: run.settings.get(name) for name in SETTINGS} | {"format": run.version}
        facts |= {"weights": run.encoder["weights_sha256"][:8] if run.encoder else None}
        groups[prefix + name_of(run.provenance["chosen"]), json.dumps(facts)].append(run)
    named = {}
    for (name, own), members in groups.items():
        facts, namesakes = json.loads(own), [json.loads(other) for each, other in groups if each == name]
        alike = [each for each in namesakes if each["format"] == facts["format"]]  # or nearly everything differs
        differing = [f"{key}={value}" for key, value in facts.items() if any(each[key] != value for each in alike)]
        differing += [f"format {facts['format']}"] * (len(alike) < len(namesakes))
        named[f"{name} ({', '.join(differing)})" if differing else name] = members
        if len(seeds := [run.settings.get("seed") for run in members]) > len(set(seeds)):
            raise DriveError(f"the runs of {name} repeat a seed, which would narrow the intervals: name each seed once")
    return named


def _name_demonstrations(runs: Sequence[Run]) -> list[str]:
    """Nothing if all the runs share them; otherwise their folder, and their hash if that is not enough."""
    hashes = [run.provenance["demonstrations"]["sha256"] for run in runs]
    folders = {
        sha256: next((path.parent.name for path in run.sources.taught), run.spec.mode)
        for sha256, run in zip(hashes, runs, strict=True)
    }
    if len(folders) == 1:
        return [""] * len(runs)
    distinct = len(set(folders.values())) == len(folders)
    return [f"{folders[sha256]}: " if distinct else f"{folders[sha256]} {sha256[:6]}: " for sha256 in hashes]


def _measures(evaluation: Mapping[str, Any], method: str) -> dict[str, float]:
    """The run's own if `method` is the posterior, or else that baseline's."""
    rows = [each for each in evaluation["accuracy"] if each["method"] == method]
    measures = {f"{kind}_accuracy": (row[f"per_{kind}"] or [None])[0] for row in rows for kind in ("step", "episode")}
    if method == POSTERIOR:
        codes, lines = evaluation["codes"], [each["with_line"] for each in evaluation["continuous"]]
        known = {name: [code[name] for code in codes if code.get(name) is not None] for name in CODE_MEASURES}
        known["reward"] = [] if known["distance_m"] else known["reward"]  # in driving they are the same
        measures |= {name: summary(known[name]) for name, summary in CODE_MEASURES.items() if known[name]}
        measures["line_correlation"] = max((abs(each) for each in lines if each is not None), default=None)
    return {name: float(value) for name, value in measures.items() if value is not None}


def _summarise(name: str, evaluated: Sequence[tuple[Run, Mapping[str, Any]]], method: str = POSTERIOR) -> Group:
    measured, measures = [_measures(evaluation, method) for _, evaluation in evaluated], {}
    for measure in MEASURES:
        if all(measure in values for values in measured):
            found = [values[measure] for values in measured]
            lowest = -np.inf if measure == "reward" else min(0, *found)
            measures[measure] = mean_interval(found, lowest, np.inf if measure in UNBOUNDED else 1)
    seeds = [run.settings.get("seed", 0) for run, _ in evaluated]
    kept = [run.provenance["kept_iteration"] for run, _ in evaluated if method == POSTERIOR]
    return Group(name if method == POSTERIOR else f"{name}: {method}", seeds, kept, measures)


def _say_how_evaluated(evaluated: Mapping[str, Sequence[tuple[Run, Mapping[str, Any]]]]) -> None:
    ways: dict[str, dict[str, None]] = defaultdict(dict)
    for name, members in evaluated.items():
        for _, evaluation in members:
            starts, test = (evaluation["settings"][key] for key in ("episodes", "test_demos"))
            ways[f"{count(starts, 'start')} a code, with accuracy on {', '.join(test) or 'held-out episodes'}"][
                name
            ] = None
    for name in evaluated:
        if len(own := [way for way, names in ways.items() if name in names]) > 1:
            raise DriveError(
                f"some runs of {name} were evaluated on {own[0]}, and some on {own[1]}: sweep them again, together"
            )
    for way, names in ways.items():
        say(f"Evaluated on {way}{': ' + '; '.join(names) if len(ways) > 1 else ''}")


def _about(group: Group) -> dict[str, str]:
    seeds, kept = (" ".join(map(str, numbers)) for numbers in (group.seeds, group.kept_iterations))
    return {"settings": group.name, "seeds": seeds, "iterations kept": kept}


def _words(group: Group) -> dict[str, str]:
    return _about(group) | {MEASURES[name][0]: each.text(MEASURES[name][1]) for name, each in group.measures.items()}


def _numbers(group: Group) -> dict[str, Any]:
    parts = "", "_low", "_high"
    numbers = {
        name + part: value for name, each in group.measures.items() for part, value in zip(parts, each, strict=True)
    }
    return _about(group) | numbers
