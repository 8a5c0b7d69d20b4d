"""The posterior with all that it needs to read demonstrations. A run stores it beside the policy."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch

from drive_imitate.data.trajectory import Trajectory
from drive_imitate.models.learner import Pairs
from drive_imitate.models.paper_networks import PictureView
from drive_imitate.models.policy import Policy
from drive_imitate.models.posterior import MIN_LOG_PROBABILITY, Posterior
from drive_imitate.models.summary import Summary, View

AXES, CHANGE_GAIN, NO_VECTOR = "summary_axes", "change_gain", "no_vector"


class Labels(NamedTuple):
    """An episode's code, from each step alone and from all of them."""

    step_styles: np.ndarray  # (T,) all 0 without a one-hot part
    style: int
    step_numbers: np.ndarray  # (T, N)
    numbers: np.ndarray  # (N,)


@dataclass(frozen=True)
class Labeller:
    policy: Policy  # for its scales and its prior, which training never changes
    view: View
    posterior: Posterior
    change_gain: torch.Tensor | None = None  # with this, it sees each change of state, standardised, and no action

    @torch.no_grad()
    def __call__(self, trajectory: Trajectory) -> Labels:
        log_styles, numbers = self.posterior(self.pairs(trajectory))
        precision = numbers.scale**-2
        graded = numbers.loc.cpu().numpy(), ((numbers.loc * precision).sum(0) / precision.sum(0)).cpu().numpy()
        if not len(prior := self.policy.prior):
            return Labels(np.zeros(len(trajectory), int), 0, *graded)
        # Every step's belief holds the prior, which must count once and not T times.
        evidence = (log_styles - prior.log()).clamp(min=MIN_LOG_PROBABILITY).sum(0) + prior.log()
        return Labels(log_styles.argmax(1).cpu().numpy(), int(evidence.where(prior > 0, -torch.inf).argmax()), *graded)

    def pairs(self, trajectory: Trajectory) -> Pairs:
        """The episode as the posterior and the critic see it."""
        states = self.view(trajectory)
        actions, code = (states.new_tensor(values) for values in (trajectory.actions, trajectory.code))
        moves = (
            self.policy.standard_actions(actions) if self.change_gain is None else states.diff(dim=0) * self.change_gain
        )
        return Pairs(states[:-1], moves, code.expand(len(moves), -1))

    def state_dict(self) -> dict[str, torch.Tensor]:
        extras = {AXES: self.view.axes} if isinstance(self.view, Summary) else {}
        extras |= {} if self.view.with_vector else {NO_VECTOR: torch.ones(1)}
        extras |= {} if self.change_gain is None else {CHANGE_GAIN: self.change_gain}
        return {**self.posterior.network.state_dict(), **extras}

    @classmethod
    def untrained(cls, policy: Policy, view: View, change_gain: torch.Tensor | None, width: int) -> Self:
        inputs = view.size + len(policy.action_mean if change_gain is None else change_gain)
        posterior = Posterior(inputs, policy.codes, width, view.network).to(policy.prior.device)
        return cls(policy, view, posterior, change_gain)

    @classmethod
    def from_state(cls, state: dict[str, torch.Tensor], policy: Policy) -> Self:
        change_gain, with_vector = state.pop(CHANGE_GAIN, None), state.pop(NO_VECTOR, None) is None
        view = Summary(state.pop(AXES), policy, with_vector) if AXES in state else PictureView(policy)
        with torch.random.fork_rng(devices=[]):
            labeller = cls.untrained(policy, view, change_gain, len(state.get("0.bias", ())))
        labeller.posterior.network.load_state_dict(state)
        return labeller
