import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
import torch

import tools.spoiled_clone  # noqa: F401  (it adds two algorithms)
from drive_imitate import (
    EvaluateConfig,
    LabelConfig,
    RecordConfig,
    TrainConfig,
    evaluate,
    label,
    read_episode,
    record_demos,
    train_driver,
)
from drive_imitate.algorithms.infogail import InfoGail
from drive_imitate.commands.train import train
from drive_imitate.env_spec import VECTOR_COLUMNS
from drive_imitate.models.paper_networks import PaperPolicy
from drive_imitate.runs.metrics import read_metrics
from recorder.folder import DemoFolder, episodes_in
from tests.drive_imitate.support import BRIEF, weights_of
from tests.support import noise_episode
from torcs_sim.circles import RADII_M

pytestmark = pytest.mark.usefixtures("no_report")


def test_each_code_keeps_its_own_line_and_pace_at_either_precision(trained):
    taught = [read_episode(path, ["telemetry"]) for path in trained.sources.taught]
    for precision in ("fp32", "int8"):
        reports = evaluate(EvaluateConfig(trained.folder, episodes=3, precision=precision, device="cpu"))
        assert sorted((each.style, each.holds_style) for each in reports) == [("inside", 1), ("outside", 1)]
        for report in reports:
            taught_m = np.mean([each.telemetry["distance_m"][-1] for each in taught if each.style == report.style])
            assert (report.endings, report.distance_m) == ({"finished": 3}, pytest.approx(taught_m, rel=0.1))


def test_labels_starts_sensors_and_workers_change_nothing(project, trained, tmp_path):
    shutil.copytree(project / "demos/turn", tmp_path / "bare")
    for path in episodes_in(tmp_path / "bare"):
        with h5py.File(path, "r+") as file:
            del file["telemetry"], file["sensors"], file.attrs["style"]
            file.attrs["setup"] = noise_episode().setup
    settings = {"cache": project / "features", "env_steps": 240, "batch_steps": 240, "workers": 3}
    bare = train_driver(TrainConfig((tmp_path / "bare",), out=tmp_path / "run", **settings))
    assert weights_of(bare) == weights_of(trained)
    assert read_metrics(bare) == read_metrics(trained)
    assert read_metrics(bare)[1]["kl"] > 0


def test_the_posterior_and_its_summary_never_see_the_held_out_episodes(few_circles, tmp_path):
    states = []
    for name in "same", "changed":
        shutil.copytree(few_circles, demos := tmp_path / name / "demos")
        with h5py.File(demos / "000004.h5", "r+") as file:
            file["state"][:] *= 1.01 if name == "changed" else 1
        run = train(TrainConfig((demos,), out=tmp_path / name / "run", latent=3, algo="bc", **BRIEF))
        assert demos / "000004.h5" in run.sources.held_out
        states.append(
            [weights_of(run), [each.tolist() for each in (*run.labeller.state_dict().values(), run.policy.vector_gain)]]
        )
    assert (states[0][0] == states[1][0], states[0][1] == states[1][1]) == (False, True)


def test_the_critic_mends_a_spoiled_clone_and_a_constant_one_does_not(project, tmp_path):
    """A short form, on the sensors, of tools/spoiled_clone.py."""
    demos, errors_mps = project / "demos/turn", {}
    taught_mps = np.mean([read_episode(path, ["telemetry"]).telemetry["speed_mps"] for path in episodes_in(demos)])
    for critic in ("wgan", "constant"):
        settings = {"observe": "sensors", "env_steps": 9000, "batch_steps": 600, "critic": critic}
        reports = evaluate(
            EvaluateConfig(
                train(TrainConfig(demos, algo="mended", out=tmp_path / critic, **settings)).folder, episodes=4
            )
        )
        errors_mps[critic] = abs(np.mean([each.speed_mps for each in reports]) - taught_mps)
        assert critic == "constant" or [each.holds_style for each in reports] == [1, 1]
    assert errors_mps["wgan"] < 1 < errors_mps["constant"]


def test_from_the_camera_the_critic_knows_a_line_by_its_pictures_and_mends_a_slow_clone(project, tmp_path, monkeypatch):
    begun, begin = [], InfoGail.__init__
    monkeypatch.setattr(InfoGail, "__init__", lambda *given: begun.append(given) or begin(*given))
    settings = {
        "env_steps": 2400,
        "batch_steps": 360,
        "validation_episodes": 2,
        "trusted_pictures": 1,
        "info_weight": 0,
    }
    run = train(
        TrainConfig(project / "demos/turn", algo="mended", out=tmp_path, cache=project / "features", **settings)
    )
    history, ((infogail, _, world, _),) = read_metrics(run), begun
    assert history[-1]["distance_m"] > history[1]["distance_m"] + 4
    assert history[-1]["validation_score"] > history[0]["validation_score"] + 0.3

    def score(episode, pictured):
        return infogail._critic.score(world.pairs(replace(episode, features=pictured.features))).mean()

    first, second = ([each for each in world.demonstrations if each.code[code]] for code in (0, 1))
    swaps = [*zip(first, second, strict=False), *zip(second, first, strict=False)]
    assert np.mean([score(own, own) > score(own, other) for own, other in swaps]) > 0.8


@pytest.mark.parametrize(
    "settings",
    [{"algo": "gail"}, {"latent": 1, "replay": False}, {"latent": 3, "discovery": False, "optimiser": "ppo"}],
)
def test_the_parts_can_be_switched(project, tmp_path, settings):
    config = TrainConfig(
        (project / "demos/turn",), out=tmp_path, observe="sensors", env_steps=400, batch_steps=240, **BRIEF, **settings
    )
    run = train_driver(config)
    scores = {row["iteration"]: row["validation_score"] for row in read_metrics(run) if "validation_score" in row}
    assert run.provenance["kept_iteration"] == max(scores, key=scores.get)
    assert read_metrics(run)[-1]["kl"] > 0
    assert len(evaluate(EvaluateConfig(tmp_path, episodes=1))) == max(1, run.settings["latent"])


def test_corrections_are_learnt(tmp_path, capsys):
    paths = record_demos(RecordConfig("turn", "scripted", 3, steps=30, seed=0, out=tmp_path / "recorded"))
    episode, corrected = read_episode(paths.pop()), np.arange(30) >= 20
    episode.actions.values[:, 2] = np.where(corrected, 0.8, 0.4)  # the person braked hard; the policy half as hard
    paths.append(DemoFolder(tmp_path / "corrections").add(replace(episode, driver="policy", corrected=corrected)))
    paths.append(DemoFolder(tmp_path / "corrections").add(replace(episode, driver="policy")))
    run = train_driver(TrainConfig(tuple(paths), out=tmp_path / "run", observe="sensors", algo="bc", latent=0))
    said = capsys.readouterr().err
    assert "Leaving out 1 episode" in said
    assert "using 70 of their 90 steps" in said
    vectors = torch.tensor(episode.select("sensors", VECTOR_COLUMNS["sensors"])[:-1])
    braking = run.policy(torch.zeros(30, 0), vectors, torch.zeros(30, 0))[:, 2]
    assert braking[20:].mean() > 0.7
    assert braking[:5].mean() < 0.2


def test_all_three_circles_are_found_however_common(learnt):
    assert learnt.provenance["code_episodes"] == [15, 10, 5]
    evaluation = evaluate(EvaluateConfig(learnt.folder, episodes=3))
    assert [(each.style, each.holds_style) for each in evaluation] == [("small", 1), ("large", 1), ("clockwise", 1)]
    assert [each.radius_m for each in evaluation] == pytest.approx(np.abs(list(RADII_M.values())), rel=0.05)
    assert evaluation[2].description.startswith("circles clockwise with a radius of 0.7")


def test_one_style_is_called_one(circles, tmp_path, capsys):
    paths = tuple(path for path in episodes_in(circles) if read_episode(path).style == "small")
    assert len(train_driver(TrainConfig(paths, out=tmp_path, latent="auto", algo="bc", **BRIEF)).codes) == 1
    assert "only one style" in capsys.readouterr().err


def test_without_discovery_driving_finds_the_circles(tmp_path):
    demos = record_demos(RecordConfig("circles", episodes=30, seed=4, out=tmp_path / "demos"))
    run = train_driver(TrainConfig(tuple(demos), out=tmp_path / "run", latent=3, discovery=False, env_steps=24_000))
    assert run.provenance["code_episodes"] == [10, 10, 10]


def test_a_continuous_code_follows_a_line_that_varies_smoothly(tmp_path):
    demos = record_demos(RecordConfig("turn", "graded", 20, steps=50, seed=0, out=tmp_path / "demos"))
    config = TrainConfig(tuple(demos), out=tmp_path / "run", observe="sensors", latent=0, continuous=1, env_steps=600)
    run = train_driver(replace(config, batch_steps=300))
    (grading,) = evaluate(EvaluateConfig(run.folder, episodes=10)).continuous
    assert abs(grading.with_line) > 0.9
    numbers = [each.numbers[0] for each in label(LabelConfig(run.folder, out=tmp_path / "labels.csv")).values()]
    lines_m = [read_episode(path).telemetry["offset_m"][25:].mean() for path in demos]
    assert np.corrcoef(numbers, lines_m)[0, 1] * np.sign(grading.with_line) > 0.9


def test_the_papers_networks_train_and_label(project, tmp_path):
    """On the default features and few updates, or it would take an hour."""
    paths = record_demos(RecordConfig("turn", "scripted", 2, steps=8, seed=0, out=tmp_path / "demos"))
    small = {"backbone": "resnet18", "resolution": "half", "cache": tmp_path / "features"}
    small |= dict.fromkeys(
        ["cloning_updates", "critic_batch", "posterior_batch", "value_batch", "posterior_updates", "value_updates"], 3
    )
    config = TrainConfig(tuple(paths), out=tmp_path / "run", preset="paper", env_steps=16, batch_steps=16, **small)
    run = train_driver(config)
    assert isinstance(run.policy, PaperPolicy)
    assert run.policy.std.tolist() == pytest.approx([0.061, 0.05, 0.018])
    assert run.policy.vector_gain.all()
    assert read_metrics(run)[-1]["kl"] > 0
    assert [len(each.step_styles) for each in label(LabelConfig(run.folder, out=tmp_path / "a.csv")).values()] == [8, 8]
