import contextlib
import re
import runpy
from pathlib import Path
from unittest import mock

import pytest

from drive_imitate.driving.rewards import ADDED_REWARDS
from drive_imitate.models.critic import CRITICS, Critic
from drive_imitate.runs.metrics import read_metrics
from feature_cache.recipe import BACKBONES
from torcs_sim.drivers import DRIVERS
from torcs_sim.tasks import TASKS

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys, no_report):
    """It gives what the example printed, and its variables."""

    def run(name):
        variables = runpy.run_path(EXAMPLES / f"{name}.py")
        return capsys.readouterr().out, variables

    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as restoring:
        for table in (TASKS, DRIVERS, BACKBONES, ADDED_REWARDS, CRITICS):
            restoring.enter_context(mock.patch.dict(table))
        yield run


def test_the_classroom_needs_no_game(run_example, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCS_LIB_DIR", str(tmp_path))
    assert "circles clockwise with a radius of 0.7" in run_example("classroom")[0]


def test_a_task_of_your_own_has_its_styles_learnt(run_example):
    assert sorted(re.findall(r"(left|right) 100%", run_example("task")[0])) == ["left", "right"]


def test_a_backbone_of_your_own_gives_the_features(run_example):
    assert "(11, 20, 3)" in run_example("backbone")[0]


def test_a_reward_of_your_own_is_paid(run_example):
    assert read_metrics(run_example("reward")[1]["run"])[-1]["reward_own_smoothness"] < -0.1


def test_a_critic_of_your_own_has_its_loss_minimised(run_example, monkeypatch):
    monkeypatch.delattr(Critic, "loss")
    assert 0 < read_metrics(run_example("critic")[1]["run"])[-1]["critic_loss"] < 3
