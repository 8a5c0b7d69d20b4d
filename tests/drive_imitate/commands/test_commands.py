import csv
import json
import re
import shlex
import shutil

import h5py
import numpy as np
import pytest

import drive_imitate as di
from drive_imitate import (
    EvaluateConfig,
    LabelConfig,
    ReplayConfig,
    TrainConfig,
    evaluate,
    label,
    read_episode,
    replay_laps,
    train_driver,
)
from drive_imitate.runs.run import Run
from recorder.cli import parse
from recorder.folder import episodes_in
from tests.drive_imitate.support import BRIEF
from tests.support import FIXTURES, refusal, succeed
from tests.support import run as run_command
from torcs_sim.errors import DriveError


def test_the_four_commands_work_in_an_empty_folder(tmp_path):
    steps = [
        ("record-demos --mode pass --driver scripted --episodes 4 --steps 10", "Next: extract-features"),
        ("extract-features", "Computed 4"),
        (
            "train-driver --latent 2 --env-steps 40 --batch-steps 40 --cloning-updates 9",
            "from demos/pass, using 40 of their 40 steps",
        ),
        ("replay-laps --video laps.mp4", "Wrote 2 episodes to laps.mp4"),
    ]
    for words, said in steps:
        assert said in succeed(words, tmp_path).stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert {path.name for path in run.iterdir()} == {
        "config.json",
        "run.json",
        "policy.safetensors",
        "posterior.safetensors",
        "report.html",
        "metrics.csv",
        "tensorboard",
    }


def test_a_run_drives_with_another_renderer(trained, tmp_path):
    words = f"replay-laps {trained.folder} --record laps"
    succeed(words, tmp_path, GALLIUM_DRIVER="softpipe", LIBGL_ALWAYS_SOFTWARE=1)
    episodes = [read_episode(path, ()) for path in episodes_in(tmp_path / "laps")]
    assert {(each.style, json.loads(each.setup)["renderer"]) for each in episodes} == {
        ("inside", "softpipe"),
        ("outside", "softpipe"),
    }


def test_bad_input_gets_one_line(tmp_path, project, monkeypatch):
    assert "--reward-speed must be" in refusal("train-driver --reward-speed nan", tmp_path)
    monkeypatch.chdir(tmp_path)
    for out, complaint in (None, "record-demos"), ("/proc/run", "cannot be written"), (project, "not empty"):
        with pytest.raises(DriveError, match=complaint):
            train_driver(TrainConfig(out=out))
    assert "apt-get install torcs" in refusal("train-driver", project, TORCS_DATA_DIR=tmp_path)


def test_mistyped_options_get_one_line(tmp_path):
    for words, complaint in (
        ("--latnet 3", "did you mean --latent"),
        ("--latent x", "cannot be 'x'"),
        ("--seed", "too few"),
    ):
        with pytest.raises(DriveError, match=complaint):
            parse([TrainConfig], words.split())


def test_help_is_short_and_the_plan_has_the_rest(few_circles, tmp_path, capsys):
    brief = succeed("train-driver --help", tmp_path).stdout
    assert ("--discount" in brief, "--gae-lambda" in brief) == (True, False)
    di.plan(di.PlanConfig((few_circles,), gae_lambda=0.5))
    assert re.search(r"--gae-lambda +0.5 +share +Trades", capsys.readouterr().out)


def test_the_next_command_can_be_pasted(few_circles, tmp_path, capsys, no_report):
    run = train_driver(TrainConfig((few_circles,), out=tmp_path / "my $run's", algo="bc", **BRIEF))
    assert shlex.split(capsys.readouterr().err.split("Next: ")[1]) == ["drive-imitate", "evaluate", str(run.folder)]


def test_doctor_finds_the_game_or_gives_the_fix(tmp_path):
    found = succeed("drive-imitate doctor", tmp_path, LD_PRELOAD="libexpat.so.1").stdout
    assert "38 tracks" in found and " m on g-track-1" in found
    without = run_command("drive-imitate doctor", tmp_path, TORCS_LIB_DIR=tmp_path)
    assert (without.returncode, without.stdout.count("apt-get install torcs")) == (1, 2)


def test_label_writes_a_row_for_each_step_and_needs_no_game(learnt, circles, tmp_path):
    words = f"drive-imitate label {learnt.folder} {circles} --out styles.csv"
    succeed(words, tmp_path, TORCS_LIB_DIR="/nowhere")
    with (tmp_path / "styles.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["episode", "step", "code", "episode_code"]
    assert [int(row["step"]) for row in rows] == [*range(100)] * 30
    styles = {int(path.stem): read_episode(path).style for path in episodes_in(circles)}
    pairs = {(styles[int(row["episode"])], row["episode_code"]) for row in rows}
    assert pairs == {("small", "0"), ("large", "1"), ("clockwise", "2")}
    assert 0.9 < np.mean([row["code"] == row["episode_code"] for row in rows]) < 1
    with pytest.raises(DriveError, match="exists already"):
        label(LabelConfig(learnt.folder, out=tmp_path / "styles.csv"))


def test_a_project_can_be_moved_and_a_run_alone_still_drives(learnt, circles, tmp_path, capsys):
    moved = shutil.copytree(circles.parent, tmp_path / "moved")
    assert all(path.is_relative_to(moved) for path in Run.open(moved / "run").sources.taught)
    shutil.rmtree(moved / "demos")
    evaluation = evaluate(EvaluateConfig(moved / "run", episodes=1, code="0.5,0.5,0"))
    assert ([each.name for each in evaluation], evaluation.accuracy) == (["code 0.5,0.5,0"], [])
    assert "Accuracy is not measured" in capsys.readouterr().err
    assert len(replay_laps(ReplayConfig(moved / "run", video=tmp_path / "circles.mp4"))) == 3


def test_what_cannot_be_labelled_or_scored_is_refused(learnt, project, tmp_path):
    assert "name episodes of its task" in refusal(f"drive-imitate label {learnt.folder} {project}/demos", tmp_path)
    with pytest.raises(DriveError, match="holds no posterior"):
        label(LabelConfig(FIXTURES / "v1/run", (project / "demos",), tmp_path / "labels.csv"))
    unstyled = shutil.copy(learnt.sources.held_out[0], tmp_path)
    with h5py.File(unstyled, "r+") as file:
        del file.attrs["style"]
    with pytest.raises(DriveError, match="no episode with a style"):
        evaluate(EvaluateConfig(learnt.folder, test_demos=(tmp_path,)))
