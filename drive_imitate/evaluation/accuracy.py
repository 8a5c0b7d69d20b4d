"""How well the posterior, and the baselines of the InfoGAIL paper's Table 1, tell the demonstrations' styles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from drive_imitate.config import EvaluateConfig
from drive_imitate.evaluation.driving import match_to_styles
from drive_imitate.evaluation.guesses import Example, Guess
from drive_imitate.evaluation.intervals import Estimate, share_interval, step_share_interval
from drive_imitate.evaluation.labelling import label_laps
from drive_imitate.models.labeller import Labels
from drive_imitate.runs.run import Run
from recorder.console import say, say_of
from recorder.episode_file import read_episode
from recorder.folder import find_episodes
from recorder.overlap import overlaps
from torcs_sim.errors import DriveError

POSTERIOR = "posterior"


@dataclass(frozen=True)
class Accuracy:
    method: str
    supervised: bool
    episodes: int
    per_step: Estimate | None
    per_episode: Estimate


def measure_accuracy(run: Run, config: EvaluateConfig, required: bool) -> list[Accuracy]:
    """On episodes that the posterior never learnt from. The baselines learn from the run's other demonstrations."""
    named = [path.resolve() for path in find_episodes(config.test_demos)]
    if named and len(run.sources.in_order()) < run.provenance["demonstrations"]["episodes"]:
        raise DriveError(
            f"the demonstrations of {run.folder} are not where they were, so copies of them cannot be told from "
            "--test-demos: put them back beside the run"
        )
    seen = overlaps(named, run.sources.taught) if named else {}
    for what in "driving", "start":
        say_of([path for path in seen if seen[path].what == what], "Leaving out", f"with the {what} of one in training")
    unseen = [path for path in named or run.sources.held_out if path not in seen]
    styles = _styles_of(unseen)
    if obstacle := _obstacle(run, styles):
        if required:
            raise DriveError(f"accuracy cannot be measured: {obstacle}")
        if run.policy.codes.discrete > 1 and run.spec.styles:
            say(f"Accuracy is not measured: {obstacle}")
        return []

    if not (labeller := run.labeller):
        if config.baselines:
            raise DriveError(
                "the baselines are for a posterior's inputs, and laps' styles have none: leave --baselines out"
            )
        names = sorted(set(styles.values()))
        guess = _guess(list(label_laps(run, list(styles)).values()))
        return [_score(POSTERIOR, guess, list(map(names.index, styles.values())))]
    own = run.sources.in_order()
    tested = overlaps(own, list(styles)) if config.baselines and named else {}
    others = _styles_of([path for path in own if path not in styles and path not in tested])
    names = sorted({*styles.values(), *others.values()})

    def examples(styled: dict[Path, str]) -> list[Example]:
        trajectories = run.read(list(styled), config, config.cache)
        paired = zip(trajectories, styled.values(), strict=True)
        return [Example(each, labeller.pairs(each).inputs.numpy(), names.index(style)) for each, style in paired]

    test = examples(styles)
    guesses = {POSTERIOR: _guess([labeller(each.trajectory) for each in test])}
    if config.baselines:
        from drive_imitate.evaluation.baselines import MIN_EPISODES, guess_by_baselines

        if len(others) < MIN_EPISODES or len(set(others.values())) < 2:
            raise DriveError(
                f"the baselines learn from the run's own demonstrations, and need {MIN_EPISODES} in two styles, "
                f"but {len(others)} with a style were found: put them back where they were, beside the run"
            )
        guesses |= guess_by_baselines(labeller, examples(others), test, len(names), config.seed)
    return [_score(method, guess, [each.style for each in test]) for method, guess in guesses.items()]


def _guess(labels: Sequence[Labels]) -> Guess:
    return Guess([each.step_styles for each in labels], [each.style for each in labels])


def _styles_of(paths: Sequence[Path]) -> dict[Path, str]:
    return {path: style for path in sorted(paths) if (style := read_episode(path, ()).style)}


def _obstacle(run: Run, styles: dict[Path, str]) -> str | None:
    if not (run.labeller or run.styles):
        return "the run holds no posterior, so train it again"
    if not run.policy.codes.discrete:
        return "the run has no styles, so train it with --latent"
    if not styles:
        return "no episode with a style was found that the posterior has not learnt from, so name some in --test-demos"
    return None


def _score(method: str, guess: Guess, styles: Sequence[int]) -> Accuracy:
    """A method without labels has its clusters matched to the styles."""
    steps = guess.steps or [np.array([each]) for each in guess.episodes]
    counts = np.zeros((1 + max(*guess.episodes, *map(max, steps)), 1 + max(styles)))
    for guessed, style in zip(steps, styles, strict=True):
        np.add.at(counts[:, style], guessed, 1)
    matched = match_to_styles(counts)
    meaning = np.array([each if guess.supervised else matched.get(each, -1) for each in range(len(counts))])
    step_hits = [meaning[guessed] == style for guessed, style in zip(steps, styles, strict=True)]
    per_step = step_share_interval(step_hits) if guess.steps else None
    return Accuracy(
        method, guess.supervised, len(styles), per_step, share_interval((meaning[guess.episodes] == styles).tolist())
    )
