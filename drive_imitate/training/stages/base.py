"""What every stage is."""

from collections.abc import Sequence
from typing import Any

from drive_imitate.data.trajectory import Rollout
from drive_imitate.training.world import Training

Report = tuple[Sequence[Rollout], dict[str, float]]  # what a step drove, and what is worth recording


class Stage:
    """It changes `training.policy`. One that does not drive needs only `begin`."""

    steps = 0  # to drive
    validates_first = False  # whether the policy that it begins with is worth keeping

    def __init__(self, training: Training) -> None:
        self.training, self.plan, self.hyper = training, training.plan, training.plan.hyper
        self.validate_every, self.tolerance = self.hyper.validate_every, self.hyper.validation_tolerance

    def begin(self) -> None:
        """Do whatever takes no driving, and set `steps`. A run that is resumed does this again."""

    def step(self, iteration: int, left: float) -> Report:
        """Drive and learn. `left` is the share of `steps` that is still to come."""
        raise NotImplementedError

    def state(self) -> Any:
        """What `restore` needs to go on from here; or None, if it would rather begin again."""

    def restore(self, state: Any) -> None:
        raise NotImplementedError

    def outcome(self) -> Any:
        """What it would hand on, were it to end here. The loop has it `adopt` the one that validates best."""
        return self.training.policy.state_dict()

    def adopt(self, outcome: Any) -> None:
        self.training.policy.load_state_dict(outcome)
