"""Races of several SCR clients, what is kept of them, and our own client."""

import contextlib
import pickle
import re
import select
import signal
import socket
import subprocess
from threading import Thread

import av
import numpy as np
import pytest

from recorder.episode_file import read_episode
from recorder.folder import episodes_in, task_of
from recorder.scr_watchers import Demonstrations, Follower, Videos
from tests.support import command_line
from tests.torcs_sim.test_scr import Client
from torcs_sim.errors import DriveError
from torcs_sim.race import Race
from torcs_sim.scr import messages, server
from torcs_sim.scr.client import ScrEnv
from torcs_sim.scr.heat import Heat
from torcs_sim.scr.ports import Ports
from torcs_sim.scr.remote import INDEX
from torcs_sim.scr.rules import GYM_TORCS, Rules
from torcs_sim.sensors import ANGLES_DEG

GO = "(accel 0.5)(gear 1)"


@pytest.fixture(scope="module")
def race():
    with contextlib.closing(Race(Rules.track, None)) as race:
        yield race


@contextlib.contextmanager
def serving(race, **rules):
    rules, (stop, stopped) = Rules(**rules), socket.socketpair()
    with stopped, Ports() as ports:
        listeners = [ports.enter_context(ports.listen(0)) for _ in rules.seats]
        host = server.Server(race, listeners, rules, print, lambda *_: None)
        (thread := Thread(target=host.serve, args=[[stopped]])).start()
        ports.callback(thread.join)
        with stop:
            yield [listener.getsockname()[1] for listener in listeners]


@contextlib.contextmanager
def seated(ports):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(port, alone=False)) for port in ports]
        for client in clients:
            client.state = client.read()
        yield clients


def step_together(clients, actions):
    for client, action in zip(clients, actions, strict=True):
        client.socket.send(action.encode())
    for client in clients:
        client.state = client.read()


def is_silent(client):
    return not select.select([client.socket], [], [], 0.05)[0]


def drive(heat, speeds_mps, steps):
    """Each car keeps to its side of the road."""
    for _ in range(steps):
        for entrant, speed_mps, line_m in zip(heat.entrants, speeds_mps, (2.5, -2.5), strict=False):
            car = entrant.view.cars[0]
            steer, gear = 0.03 * (line_m - car.offset_m) - 1.5 * car.angle_rad, 1 + int(car.speed_mps / 17)
            entrant.action = messages.Action(steer, 0.6 * (car.speed_mps < speed_mps), float(not speed_mps), 0, gear)
        if not heat.over:
            heat.advance()


@pytest.mark.parametrize(
    ("track", "along_m", "behind_m"),
    [("g-track-1", [2032.56, 2022.56, 2012.56], 19.22), ("corkscrew", [3598.45, 3591.45, 3583.45], 15)],
)
def test_clients_line_up_as_on_the_championships_server(race, track, along_m, behind_m):
    """The figures are that server's, in a quick race. Corkscrew has a grid of its own."""
    with serving(race, track=track, seats=(0, 1, 2)) as ports, seated(ports) as clients:
        states = {name: [client.state[name] for client in clients] for name in clients[0].state}
    assert (states["curLapTime"], states["racePos"]) == ([-0.982] * 3, [1, 2, 3])
    assert states["distFromStart"] == pytest.approx(along_m, abs=0.02)
    assert states["trackPos"] == pytest.approx([1 / 3, -1 / 3, 1 / 3], abs=0.002)
    assert states["opponents"][2][17] == pytest.approx(behind_m, abs=0.01)


def test_a_race_waits_for_all_and_each_drives_its_own_car(race):
    with serving(race, seats=(0, 1), traffic=1) as ports, seated(ports) as (first, second):
        for _ in range(300):
            step_together([first, second], ["(brake 1)", GO])
        assert (first.state["racePos"], second.state["racePos"]) == (3, 2)
        assert abs(first.state["distRaced"]) < 0.5 < 15 < second.state["distRaced"]
        second.socket.send(GO.encode())
        assert is_silent(second)
        assert first.ask(b"(meta 1)") == second.read() == messages.RESTART


def test_neither_a_silent_client_nor_a_newcomer_stops_the_others(race, monkeypatch):
    with serving(race, seats=(0, 1)) as ports, seated(ports) as (driver, silent):
        with monkeypatch.context() as patch:
            patch.setattr(server, "PATIENCE_S", 0.05)
            driver.act(GO, 5)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as newcomer:
            newcomer.sendto(b"SCR", ("127.0.0.1", ports[1]))
            assert driver.act(GO, 5)["curLapTime"] == pytest.approx(10 * 0.02 - 0.982)
        assert is_silent(silent)
        step_together([silent, driver], [GO, GO])
        assert silent.state["curLapTime"] == driver.state["curLapTime"]


@pytest.mark.parametrize(("second_mps", "finishers"), [(36, 2), (0, 1)])
def test_the_race_ends_when_all_finish_or_the_winner_has_driven_another_lap(race, second_mps, finishers):
    rules = Rules("michigan", laps=1, seats=(0, 1), game=GYM_TORCS._replace(step_s=0.1))
    drive(heat := Heat(race, rules, [ANGLES_DEG] * 2, np.random.default_rng(0)), (40, second_mps), 2000)
    assert (heat.over, heat.standings()) == (True, [0, 1])
    assert sum(bool(entrant.finish_s) for entrant in heat.entrants) == finishers
    assert heat.entrants[0].past_line_m // race.track.length_m == 3 - finishers


def test_a_recording_has_an_episode_for_each_lap_and_none_of_standing(race, tmp_path):
    rules = Rules("michigan", game=GYM_TORCS._replace(step_s=0.1))
    with contextlib.closing(Follower(Demonstrations(tmp_path, rules))) as follower:
        follower.follow(heat := Heat(race, rules, ANGLES_DEG, np.random.default_rng(0)), [3001])
        drive(heat, [45], 620)
        raced_x_m = race.cars[0].x_m
        drive(heat, [0], 150)
        heat.close()
    lap, rest = map(read_episode, episodes_in(tmp_path))
    assert (lap.outcome, rest.outcome, rest.terminated) == ("finished", "stuck", True)
    assert lap.telemetry["distance_m"][-1] == pytest.approx(2311.8 + 25 + 2.5, abs=2.5)
    assert np.array_equal(lap.sensors.values[-1], rest.sensors.values[0])
    assert rest.telemetry["x_m"][620 - lap.steps] == np.float32(raced_x_m)  # the replay is the race, bit for bit


def test_each_race_gets_a_video_of_its_own_length(race, tmp_path):
    with contextlib.closing(Follower(Videos(tmp_path / "race.mp4"))) as follower:
        for steps in 8, 2:
            heat = Heat(race, Rules(seats=(0, 1)), [ANGLES_DEG] * 2, np.random.default_rng(0))
            follower.follow(heat, [3001, 3002])
            drive(heat, [9, 9], steps)
            heat.close()
    for name, frames in ("race.mp4", 5), ("race-2.mp4", 2):
        with av.open(tmp_path / name) as video:
            assert (video.streams.video[0].frames, video.streams.video[0].average_rate) == (frames, 25)
            assert next(video.decode()).to_ndarray(format="gray")[150:250].std() > 10
    with pytest.raises(DriveError, match="exists already"):
        Videos(tmp_path / "race.mp4")


def test_demonstrations_show_what_each_client_did(tmp_path):
    command = command_line("drive-imitate serve-scr --port 0 --clients 2 --track michigan --record demos")
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as host:
        try:
            ports, sent = [*map(int, re.search(r":(\d+), (\d+):", host.stderr.readline()).groups())], []
            with seated(ports) as clients:
                for step in range(205):
                    sent.append(clients[1].state["speedX"])
                    step_together(clients, ["(brake 1)", f"(accel {0.4 + 0.05 * (step % 5)})(gear 1)"])
        finally:
            host.send_signal(signal.SIGINT)
            said = host.communicate()[1]
    assert host.returncode == 130, said
    (episode,) = map(read_episode, (tmp_path / "demos").glob("*/*.h5"))  # the other car never moved
    assert (episode.driver, episode.outcome, episode.angles_deg[1]) == (f"scr:{ports[1]}", "stopped", -80)
    assert episode.select("sensors", ["speedX"])[:-1, 0] == pytest.approx(sent[50::5], abs=1e-3)
    assert episode.actions.values == pytest.approx(np.tile([0, 0.5, 0], (31, 1)))
    assert np.abs(episode.frames[-1].astype(int) - episode.frames[0]).mean() > 3  # its own view, not the pole's
    assert task_of(episode).track == "michigan"


def test_our_client_acts_on_the_newest_state_and_sees_the_end_behind_a_queue(race):
    """The server here is a bare socket, which has run ahead as a real one does while its client thinks."""

    def send(*times_s):
        for time_s in times_s:
            readings = np.zeros(len(INDEX))
            readings[INDEX["curLapTime"]] = time_s
            listener.sendto(messages.compose(messages.to_groups(readings)), address)

    def greet():
        nonlocal address
        listener.sendto(messages.IDENTIFIED, address := listener.recvfrom(999)[1])
        send(0)

    address = None
    Heat(race, Rules(), ANGLES_DEG, np.random.default_rng(0))
    with Ports() as ports, ports.listen(0) as listener:
        with ScrEnv(f"127.0.0.1:{listener.getsockname()[1]}", race.specs[0], ANGLES_DEG, 0.1, None) as original:
            env = pickle.loads(pickle.dumps(original))
        with env:
            (greeter := Thread(target=greet)).start()
            env.reset()
            greeter.join()
            send(*np.arange(1, 51) * 0.02)
            assert env.step(np.zeros(3))[0]["sensors"][INDEX["curLapTime"]] == 1
            send(*np.arange(51, 70) * 0.02)
            listener.sendto(messages.SHUTDOWN, address)
            assert env.step(np.zeros(3))[-1]["outcome"] == "finished"
