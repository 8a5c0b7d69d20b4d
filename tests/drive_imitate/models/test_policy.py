import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from drive_imitate.data.steps import Steps
from drive_imitate.driving.pedal import ONE_PEDAL, with_two_pedals
from drive_imitate.models.loading import load_policy
from drive_imitate.models.policy import Interface, Policy, Shape
from tests.drive_imitate.support import random_batch


def test_the_policy_reads_the_picture_the_code_and_all_but_the_hidden_columns():
    policy, steps, _ = random_batch()
    inputs, copied = list(steps[:3]), load_policy(policy.state_dict())
    assert torch.equal(copied(*inputs), policy(*inputs))
    for index in range(3):
        assert not torch.allclose(
            copied(*inputs[:index], inputs[index].roll(1, 0), *inputs[index + 1 :]), policy(*inputs)
        )
    assert torch.equal(policy(inputs[0], inputs[1] + torch.tensor([0, 0, 0, 5]), inputs[2]), policy(*inputs))


@given(st.lists(st.integers(1, 9), min_size=2, max_size=4), st.booleans(), st.integers(0, 3), st.integers(0, 2))
def test_numpy_gives_the_networks_own_action(widths, silu, waves, styles):
    torch.manual_seed(0)
    steps = Steps(torch.zeros(9, 0, 0, 0), 9 * torch.randn(9, 4), torch.rand(9, styles), torch.randn(9, 2))
    policy = Policy.for_steps(steps, Interface(ONE_PEDAL, shape=Shape((), tuple(widths), silu, waves)))
    if waves:
        policy.read_place(1, 50)
    for seen in zip(*(each.numpy() for each in (steps.features, 3 * steps.vectors, steps.codes)), strict=True):
        assert policy.actor().act(*seen) == pytest.approx(policy.act(*seen), abs=1e-4)


def test_one_pedal_becomes_two_that_are_never_both_pressed():
    torch.manual_seed(0)
    steps = Steps(torch.zeros(50, 0, 0, 0), torch.randn(50, 4), torch.zeros(50, 0), torch.randn(50, 2))
    policy = Policy.for_steps(steps, Interface(ONE_PEDAL, [0.1, 0.3], shape=Shape(widths=(8, 9, 7), silu=True)))
    policy.output.bias.data -= policy(*steps[:3]).mean(0).detach() / policy.action_scale
    stored = load_policy(
        {
            name: torch.tensor(each)
            for name, each in with_two_pedals(
                {name: each.numpy() for name, each in policy.state_dict().items()}
            ).items()
        }
    )
    (steer, pedal), controls = policy(*steps[:3]).T, stored(*steps[:3]).clamp(*stored.action_bounds)
    assert pedal.min() < 0 < pedal.max()
    assert torch.allclose(
        controls, torch.stack([steer.clamp(-1, 1), pedal.clamp(0, 1), (-pedal).clamp(0, 1)], 1), atol=1e-5
    )
