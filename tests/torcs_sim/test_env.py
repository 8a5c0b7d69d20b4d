import copy
import json
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

from recorder.loop import drive
from tests.support import environment, is_running, wait_for
from torcs_sim.drivers import ScriptedDriver
from torcs_sim.engine import client
from torcs_sim.engine.protocol import Start
from torcs_sim.env import TorcsEnv
from torcs_sim.errors import DriveError, WorkerLostError
from torcs_sim.install import find_torcs
from torcs_sim.race import Setup

STRAIGHT_ON = np.float32([0, 0.3, 0])


def finish(env, action, **reset):
    steps = [env.reset(**reset)]
    while "outcome" not in steps[-1][-1]:
        steps.append(env.step(np.float32(action)))
    return steps


def moved(setup, index, **changes):
    fields = json.loads(setup)
    fields["starts"][index].update(changes)
    return {"setup": json.dumps(fields)}


@pytest.mark.parametrize("name", ["Turn", "Pass", "Lap"])
def test_gymnasium_accepts_it(name):
    with gymnasium.make(f"Torcs/{name}-v0", render_mode="rgb_array") as env:
        check_env(env.unwrapped, skip_render_check=name != "Pass", skip_close_check=name != "Pass")
        observation, _ = env.reset(seed=0)
    assert observation["frame"].shape == (110, 200, 3)
    assert observation["aux"].shape == (10,)
    assert observation["frame"][:20].mean() > observation["frame"][-20:].mean() > 5  # sky above road


@pytest.mark.parametrize(("observe", "keys"), [("camera", {"frame", "aux"}), ("sensors", {"sensors", "aux"})])
def test_observe_leaves_out_the_rest(observe, keys):
    with gymnasium.make("Torcs/Pass-v0", observe=observe) as env:
        assert set(env.reset()[0]) == set(env.observation_space) == keys


def test_a_seed_gives_the_same_physics_and_pixels_whatever_came_before(turn_env):
    with TorcsEnv("pass") as fresh, TorcsEnv("pass") as used:
        assert finish(used, [0, 1, 0], seed=9)[-1][-1]["outcome"] == "collision"
        finish(used, [0.3, 0.5, 0], options={"setup": turn_env.reset(seed=0)[1]["setup"]})  # another track and field
        setup = fresh.reset(seed=3)[1]["setup"]
        first, again = finish(fresh, STRAIGHT_ON, seed=3), finish(used, STRAIGHT_ON, options={"setup": setup})
        other = finish(fresh, STRAIGHT_ON, seed=4)
    assert data_equivalence(tuple(first), tuple(again), exact=True)
    assert not np.array_equal(first[0][0]["frame"], other[0][0]["frame"])


def test_aux_holds_velocity_and_the_last_two_actions_as_clipped(turn_env):
    _, info = turn_env.reset(seed=0)
    turn_env.step(np.float32([0.25, 0.5, 0]))
    observation, reward, *_, info = turn_env.step(np.float32([-7, 2, -1]))
    assert observation["aux"][3:].tolist() == [-1, 1, 0, 0.25, 0.5, 0, 0]
    assert observation["aux"][0] == pytest.approx(info["speed_mps"])
    assert reward == pytest.approx(0.1 * info["speed_mps"], rel=0.1)


@pytest.mark.parametrize(
    ("action", "outcome"), [([0.2, 0.3, 0], "off_road"), ([0, 0, 0.5], "stuck"), ([0, 1, 0], "collision")]
)
def test_failures_terminate(action, outcome):
    with TorcsEnv("pass", observe="sensors") as env:
        *_, terminated, truncated, info = finish(env, action, seed=9)[-1]
    assert (terminated, truncated, info["outcome"], info["completed"]) == (True, False, outcome, False)
    assert "style" not in info
    assert outcome != "off_road" or info["offset_m"] > 7  # left is positive


def test_the_step_limit_truncates_and_a_pass_must_end_ahead():
    with TorcsEnv("pass", steps=5, observe="sensors") as env:
        steps = finish(env, STRAIGHT_ON, seed=0)
    *_, terminated, truncated, info = steps[-1]
    assert (len(steps), terminated, truncated, info["outcome"], info["completed"]) == (
        6,
        False,
        True,
        "finished",
        False,
    )


def test_every_car_drives():
    with TorcsEnv("pass", steps=10, observe="sensors") as env:
        setup = env.reset(seed=0)[1]["setup"]
        ends = [finish(env, STRAIGHT_ON, options=moved(setup, 0, car=car))[-1][-1] for car in find_torcs().cars]
    assert len(ends) == 17
    assert all(end["outcome"] == "finished" and end["distance_m"] > 15 for end in ends)


@pytest.mark.parametrize(("vectorization", "autoreset"), [(None, "SameStep"), ("async", "NextStep")])
def test_make_vec_takes_wrappers_and_autoreset_modes(vectorization, autoreset):
    options = {"autoreset_mode": autoreset}, [gymnasium.wrappers.FlattenObservation]
    with closing(gymnasium.make_vec("Torcs/Pass-v0", 2, vectorization, *options, observe="aux", steps=1)) as envs:
        envs.reset(seed=5)
        seen, _, _, truncated, info = envs.step(np.array([STRAIGHT_ON] * 2))
    assert (seen.shape, truncated.all(), "final_obs" in info) == ((2, 10), True, autoreset == "SameStep")
    assert seen[:, 4].tolist() == [0 if autoreset == "SameStep" else STRAIGHT_ON[1]] * 2  # the last accelerator


def test_stable_baselines3_runs_it_in_processes_of_its_own():
    from stable_baselines3.common.env_util import make_vec_env  # here, since most tests need no torch
    from stable_baselines3.common.vec_env import SubprocVecEnv

    settings = {"env_kwargs": {"observe": "sensors", "steps": 1, "render_mode": None}, "vec_env_cls": SubprocVecEnv}
    with closing(make_vec_env("torcs_sim:Torcs/Lap-v0", 1, **settings)) as envs:
        envs.reset()
        _, rewards, dones, infos = envs.step(STRAIGHT_ON[None])
    assert (rewards[0] > 0.5, dones[0], infos[0]["outcome"]) == (True, True, "finished")


def test_a_copy_has_the_same_settings_and_a_game_of_its_own():
    with gymnasium.make("Torcs/Pass-v0", observe="sensors", steps=3, car="p406") as env:
        wanted = tuple(finish(env, STRAIGHT_ON, seed=0))
        for duplicate in copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original)):
            with duplicate(env) as twin:
                with pytest.raises(ResetNeeded):
                    twin.step(STRAIGHT_ON)
                assert data_equivalence(tuple(finish(twin, STRAIGHT_ON, seed=0)), wanted, exact=True)
        with pytest.raises(TypeError, match="cannot be copied"):
            copy.deepcopy(env.unwrapped.race)
        assert data_equivalence(tuple(finish(env, STRAIGHT_ON, seed=0)), wanted, exact=True)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_leaves_its_parents_game_alone():
    def child():
        for use in env.render, lambda: env.step(STRAIGHT_ON):
            with pytest.raises(DriveError, match="forked: call reset"):
                use()
        assert data_equivalence(tuple(finish(env, STRAIGHT_ON, seed=0)), wanted, exact=True)
        env.close()

    with TorcsEnv("pass", observe="sensors", steps=3, render_mode="rgb_array") as env:
        wanted = tuple(finish(env, STRAIGHT_ON, seed=0))
        env.reset(seed=0)
        (forked := multiprocessing.get_context("fork").Process(target=child)).start()
        forked.join()
        assert forked.exitcode == 0
        assert data_equivalence(env.step(STRAIGHT_ON), wanted[1], exact=True)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"track": "brondehac"}, "did you mean brondehach"),
        ({"car": "tractor"}, "choose from 155-DTM"),
        ({"traffic": 500}, "0 to 20"),
        ({"steps": 0}, "1 to 20,000"),
        ({"observe": "radar"}, "camera"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(DriveError, match=message):
        TorcsEnv(**settings)


def test_bad_actions_and_starts_are_refused_and_the_game_goes_on():
    with TorcsEnv("pass", observe="sensors") as env:
        setup = env.reset(seed=0)[1]["setup"]
        driver = json.loads(setup)["starts"][0]
        for action in ([np.nan, 0, 0], [0, 0]):
            with pytest.raises(DriveError, match="three finite numbers"):
                env.step(action)
        for options, message in [
            (moved(setup, 0, offset_m=50), "on the road"),
            (moved(setup, 1, along_m=driver["along_m"] + 1, offset_m=driver["offset_m"]), "overlap"),
            ({"setup": "{}"}, "lacks a track"),
        ]:
            with pytest.raises(DriveError, match=message):
                env.reset(options=options)
        assert finish(env, STRAIGHT_ON, seed=0)[-1][-1]["distance_m"] > 20


@pytest.mark.parametrize(("blow", "message"), [(signal.SIGSEGV, "Segmentation"), (signal.SIGSTOP, "did not answer")])
def test_a_crash_or_hang_is_an_exception(blow, message, monkeypatch):
    monkeypatch.setattr(client, "HANG_TIMEOUT_S", 4)
    with TorcsEnv("pass", observe="sensors") as env:
        env.reset()
        env.race.engine.process.send_signal(blow)
        with pytest.raises(WorkerLostError, match=message):
            finish(env, STRAIGHT_ON)
        assert env.race.engine.process.poll() is not None


def test_the_game_opens_no_port_leaves_nothing_and_ends_with_its_parent(tmp_path):
    script = "from torcs_sim.env import *; e = TorcsEnv('pass'); e.reset(); print(e.race.engine.process.pid); input()"
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    home.mkdir()
    temporary.mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-uc", script], env=environment(HOME=home, TMPDIR=temporary), **pipes
    ) as parent:
        game = int(parent.stdout.readline())
        targets = [os.readlink(link) for link in Path(f"/proc/{game}/fd").iterdir()]  # noqa: PTH115
        (socket,) = [target[8:-1] for target in targets if target.startswith("socket:")]
        assert socket in Path("/proc/net/unix").read_text().split()
        assert "libtorch" not in Path(f"/proc/{game}/maps").read_text()
        parent.kill()
    wait_for(lambda: not is_running(game))
    assert not (home / ".torcs").exists()
    assert not list(temporary.iterdir())


def test_a_lap_from_the_grid_begins_standing_at_pole_and_ends_at_the_line():
    with TorcsEnv("lap", "corkscrew", traffic=0, observe="aux", start="grid") as env:
        starts = [Setup.from_json(env.reset(seed=seed)[1]["setup"]).starts[0] for seed in range(5)]
        places_m = np.array([(env.race.track.gap_m(0, each.along_m), each.offset_m) for each in starts])
    assert places_m == pytest.approx(np.tile([-10, 2], (5, 1)), abs=0.5)
    assert (len(set(starts)), {each.speed_mps for each in starts}) == (5, {0})
    with TorcsEnv("lap", traffic=0, observe="sensors", start="grid", laps=1) as env:
        driven = drive(env, ScriptedDriver(env, None, np.random.default_rng(0)), 0)
    along_m, last_lap_s = driven.to_episode("lap", "scripted").select("sensors", ["distFromStart", "lastLapTime"])[-1]
    assert along_m < 5
    assert driven.infos[-1]["lap_times_s"] == [pytest.approx(len(driven.actions) / 10 - 0.05, abs=0.05)]
    assert last_lap_s == pytest.approx(driven.infos[-1]["lap_times_s"][0], abs=0.01)


@pytest.mark.parametrize(("mode", "verge_m"), [("lap", 2), ("turn", 0)])
def test_the_near_verge_is_road_in_laps_alone(mode, verge_m):
    with TorcsEnv(mode, "g-track-1", traffic=0, observe="aux") as env:
        env.reset(seed=0, options={"start": Start("car1-trb1", 30, 6, 15, angle_rad=0.1)})
        while "outcome" not in (info := env.step([0, 0.2, 0])[-1]):
            pass
    assert (info["outcome"], info["offset_m"]) == ("off_road", pytest.approx(7.5 + verge_m + 0.15, abs=0.15))
