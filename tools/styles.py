"""The experiments behind docs/results.md. Run as `python -m tools.styles [PART ...]`."""

import json
from functools import partial
from pathlib import Path

from drive_imitate import read_episode
from drive_imitate.evaluation.stored import EVALUATION
from drive_imitate.recipes import NO_AUGMENTATION
from recorder.console import show_table
from recorder.folder import episodes_in
from tools.experiment import SWEEPS, Experiments
from torcs_sim.circles import RADII_M

SMALL = {"networks": "small", "backbone": "resnet18", "resolution": "half"}
UNAIDED_CIRCLES_STEPS, FEW_DEMONSTRATIONS_STEPS = 48_000, 18_000


class Styles(Experiments):
    def turn(self) -> None:
        runs = self._styles("turn", "scripted", starts=60)
        blends = [
            self._evaluate(f"styles/blend-{seed}", run, code="0.5,0.5", episodes=10) for seed, run in enumerate(runs)
        ]
        show_table([{key: str(each["codes"][0][key]) for key in ("name", "success", "description")} for each in blends])

    def passing(self) -> None:
        self._styles("pass", "scripted", starts=60)

    def turn_keys(self) -> None:
        self._styles("turn", "keys", starts=10)

    def passing_keys(self) -> None:
        self._styles("pass", "keys", starts=10)

    def baselines(self) -> None:
        """Table 1, from the first seed's run."""
        for mode in ("pass", "turn"):
            (run,) = self._styles(mode, "scripted", starts=60, seeds=1)
            test = (self._demos(mode, kind="test-demos"),)
            rows = self._evaluate(f"styles/baselines-{mode}", run, baselines=True, episodes=0, test_demos=test)[
                "accuracy"
            ]
            show_table(
                [{mode: row["method"], **{key: str(row[key]) for key in ("per_step", "per_episode")}} for row in rows]
            )

    def continuous(self) -> None:
        self._sweep("continuous", self._demos("turn", "graded"), 5, latent=0, continuous=1, episodes=12)
        self._compare("continuous")

    def circles(self) -> None:
        circles = partial(self._sweep, "circles", self._demos("circles"), 5, latent=3, episodes=10)
        runs = circles() + circles(algo="bc", latent=0) + circles(algo="gail")
        runs += circles(
            discovery=False, early_stopping=False, env_steps=UNAIDED_CIRCLES_STEPS, vary=("info-weight=1,0",)
        )
        self._compare("circles")
        show_table([{"run": str(run.relative_to(SWEEPS)), "radii": _radii(run)} for run in sorted(runs)])

    def methods(self) -> None:
        """On `pass`, with as many driven steps as the default has."""
        passes = partial(self._sweep, "methods", self._demos("pass"), 3, episodes=20)
        test = {"test_demos": (self._demos("pass", kind="test-demos"),)}
        passes(algo="bc", **test)
        passes(preset="paper", **SMALL, **test)
        passes(algo="gail", latent=2, early_stopping=False, **test)
        self._compare("methods")

    def few(self) -> None:
        """Two passes on each side, with no extra reward: the first such four, the second and the third."""
        paths = episodes_in(self._demos("pass"))
        left, right = ([path for path in paths if read_episode(path, ()).style == side] for side in ("left", "right"))
        for first in (0, 2, 4):
            name, demos = f"few-{first // 2}", sorted(left[first : first + 2] + right[first : first + 2])
            few = partial(self._sweep, name, demos, 1, episodes=20, **NO_AUGMENTATION)
            few(algo="bc")
            few(early_stopping=False, env_steps=FEW_DEMONSTRATIONS_STEPS, vary=("critic=wgan,constant",))
            self._compare(name)

    def _styles(self, mode: str, driver: str, starts: int, seeds: int = 5) -> list[Path]:
        demos, test = self._demos(mode, driver), self._demos(mode, driver, "test-demos")
        runs = self._sweep(demos.name, demos, seeds, episodes=starts, test_demos=(test,))
        self._compare(demos.name)
        return runs


def _radii(run: Path) -> str:
    """Each code's, with its error if it holds one of the circles from most starts."""
    codes = json.loads((run / EVALUATION).read_bytes())["codes"]
    return ", ".join(
        f"{code['radius_m']:.2f}"
        + (f" ({code['radius_m'] / abs(RADII_M[code['style']]) - 1:+.1%})" if code["holds_style"] > 0.5 else "")
        for code in codes
    )


if __name__ == "__main__":
    Styles.main(__doc__)
