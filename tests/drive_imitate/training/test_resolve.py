import json

import pytest

from drive_imitate import TrainConfig, recipes, train_driver
from drive_imitate.commands.train import train
from drive_imitate.recipes import RECIPES
from drive_imitate.runs.metrics import read_metrics
from drive_imitate.training.resolve import resolve
from recorder.folder import DemoFolder
from tests.drive_imitate.support import BRIEF, weights_of
from tests.support import FIXTURES, noise_episode
from torcs_sim.errors import DriveError

pytestmark = pytest.mark.usefixtures("no_report")


def test_values_are_read_alike_from_python_and_from_a_file(few_circles, tmp_path):
    (file := tmp_path / "a.json").write_text(
        json.dumps({"Env-Steps": 12000.0, "demos": str(few_circles), "replay": "False"})
    )
    typed = TrainConfig(str(few_circles), env_steps="12000", replay=False, out=str(tmp_path))
    assert typed.out == tmp_path
    assert resolve(TrainConfig(config=str(file))).settings == resolve(typed).settings
    for content, complaint in (
        ({"latnet": 3}, "did you mean latent"),
        ({"env_steps": 1.5}, "1.5: it must be a valid int"),
    ):
        file.write_text(json.dumps(content))
        with pytest.raises(DriveError, match=complaint):
            resolve(TrainConfig(config=file))


def test_a_runs_config_is_whole_and_repeats_it_after_the_defaults_change(few_circles, tmp_path, monkeypatch):
    first = train(TrainConfig((few_circles,), out=tmp_path / "a", latent="auto", env_steps=60, seed=4, **BRIEF))
    stored = json.loads((file := first.folder / "config.json").read_text())
    assert not [name for name, value in stored.items() if value in (None, "auto")]
    assert not resolve(TrainConfig(config=file, algo="gail")).hyper.replay
    monkeypatch.setattr(recipes, "RECIPES", [*RECIPES, recipes.when().use(discount=0.5, cloning_batch=7)])
    again = train(TrainConfig(config=file, out=tmp_path / "b"))
    assert (weights_of(again), read_metrics(again)) == (weights_of(first), read_metrics(first))
    for name, value in ("discount", 0.5), ("learning_rate", 0.01):
        assert read_metrics(train(TrainConfig(config=file, out=tmp_path / name, **{name: value}))) != read_metrics(
            first
        )


def test_only_what_was_chosen_carries_over_to_other_demonstrations(few_circles, project, tmp_path):
    file = train(TrainConfig(few_circles, out=tmp_path / "a", algo="bc", **BRIEF)).folder / "config.json"
    hyper = resolve(TrainConfig(project / "demos/turn", config=file)).hyper
    assert hyper == resolve(TrainConfig(project / "demos/turn", algo="bc", **BRIEF)).hyper
    (file := tmp_path / "own.json").write_text('{"critic_learning_rate": 0.001}')
    assert resolve(TrainConfig(few_circles, config=file, learning_rate=0.01)).hyper.critic_learning_rate == 0.001


def test_a_config_of_format_1_gives_only_what_was_chosen(project):
    plan = resolve(TrainConfig((project / "demos/turn",), config=FIXTURES / "v1/run/config.json"))
    assert plan.chosen == {"env_steps": 18000, "info_weight": 0.3}


def test_an_option_without_effect_is_named(project, capsys):
    resolve(TrainConfig((project / "demos/turn",), observe="sensors", weights="x", ppo_clip=0.1, max_kl=0.1))
    said = capsys.readouterr().err.splitlines()
    assert said == [
        "Ignoring --weights: the policy does not use the camera",
        "Ignoring --ppo-clip: the optimiser is not PPO",
    ]


def test_no_one_episode_changes_the_plan(tmp_path, capsys):
    def lap(track="g-track-1", steps=3, **changes):
        return noise_episode(
            steps, mode="lap", frames=None, setup=json.dumps({"track": track, "car": "car1-trb1"}), **changes
        )

    for episode in lap("forza"), lap(steps=9), *[lap()] * 3:
        DemoFolder(tmp_path / "mixed").add(episode)
    spec = resolve(TrainConfig((tmp_path / "mixed",))).spec
    assert (spec.tracks, spec.steps) == (("g-track-1",), 3)
    assert "1 episode of another track" in capsys.readouterr().err
    DemoFolder(tmp_path / "own").add(lap("forza"))
    assert resolve(TrainConfig((tmp_path / "mixed", tmp_path / "own"))).spec.tracks == ("g-track-1", "forza")
    (tmp_path / "own/000000.h5").unlink()
    DemoFolder(tmp_path / "own").add(lap(actions=None))
    with pytest.raises(DriveError, match="it has no actions"):  # and is not quietly learnt without them
        resolve(TrainConfig((tmp_path / "own", tmp_path / "mixed")))


@pytest.mark.parametrize(
    ("second", "settings", "message"),
    [
        ({}, {"latent": 3}, "only 2 can be used"),
        ({"mode": "pass"}, {}, "one kind at a time"),
        ({"dt_s": 0.2}, {}, "steps of 0.2 s"),
        ({"actions": None}, {}, "000001.h5: it has no actions"),
        ({}, {"observe": "sensors"}, "has no sensors"),
        ({"frames": None}, {}, "has no frames"),
    ],
)
def test_unfit_demonstrations_are_refused_and_no_run_is_made(tmp_path, second, settings, message):
    folder = DemoFolder(tmp_path / "demos")
    paths = folder.add(noise_episode()), folder.add(noise_episode(**second))
    with pytest.raises(DriveError, match=message):
        train_driver(TrainConfig(paths, out=tmp_path / "run", cache=tmp_path / "features", **settings))
    assert not list(tmp_path.glob("run/*"))


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"latent": "auto", "discovery": False}, "part of discovery"),
        ({"algo": "ppo"}, "no algo called 'ppo'"),
        ({"learn_on": "state"}, "are no laps"),
        ({"algo": "bc", "warm_start": False}, "nothing would be learnt"),
        ({"stages": ["discover", "video-bco"]}, "does not suit"),
        ({"start": "grid"}, "leave --start out"),
        ({"stages": ["clone"]}, "must begin with discover"),
        ({"exploration": [0.1, 0.1]}, "there are 3 actions"),
    ],
)
def test_settings_that_cannot_work_are_refused(project, tmp_path, settings, complaint):
    with pytest.raises(DriveError, match=complaint):
        train(TrainConfig((project / "demos/turn",), out=tmp_path, **settings))
