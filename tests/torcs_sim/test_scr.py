"""The SCR server, through a bare socket, as a client from elsewhere would meet it."""

import contextlib
import re
import signal
import socket
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import refusal, scr_server
from torcs_sim.engine.protocol import Grid
from torcs_sim.install import find_torcs
from torcs_sim.scr import messages
from torcs_sim.scr.rules import read_race_file

SCR_SIZES = {  # in the order in which the competition's server sends them
    **dict.fromkeys(("angle", "curLapTime", "damage", "distFromStart", "distRaced", "fuel", "gear", "lastLapTime"), 1),
    "opponents": 36,
    **dict.fromkeys(("racePos", "rpm", "speedX", "speedY", "speedZ"), 1),
    **{"track": 19, "trackPos": 1, "wheelSpinVel": 4, "z": 1, "focus": 5},
}


class Client(contextlib.AbstractContextManager):
    def __init__(self, port, request=b"SCR", alone=True):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.settimeout(30)
        self.socket.connect(("127.0.0.1", port))
        assert self.ask(request) == b"***identified***\0"
        self.state = self.read() if alone else None

    def __exit__(self, *_):
        self.socket.close()

    def ask(self, datagram):
        self.socket.send(datagram)
        return self.socket.recv(4096)

    def read(self):
        text = self.socket.recv(4096)
        assert text.endswith(b"\0")
        groups = {name: [*map(float, body.split())] for name, body in re.findall(r"\((\w+) ([^)]*)\)", text.decode())}
        return {name: values if len(values) > 1 else values[0] for name, values in groups.items()} or text

    def act(self, action, times=1):
        for _ in range(times):
            self.socket.send(action if isinstance(action, bytes) else action.encode())
            self.state = self.read()
        return self.state


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with scr_server("--traffic 1 --laps 2", tmp_path_factory.mktemp("scr")) as (port, _):
        yield port


def test_the_state_has_scrs_sensors_at_the_angles_asked_for(port):
    with Client(port) as usual:
        assert [(name, np.size(value)) for name, value in usual.state.items()] == list(SCR_SIZES.items())
        assert usual.state["track"][::18] == pytest.approx([5, 10], abs=0.1)  # pole is on the left
        assert (usual.state["racePos"], usual.state["gear"], usual.state["focus"]) == (2, 0, [-1] * 5)
        assert 50 < min(usual.state["opponents"][14:22]) < 101  # ahead, round the bend
        with Client(port, b"SCR(init -30" + b" 0" * 17 + b" 40)") as own:
            assert own.state["track"][::18] == [usual.state["track"][6], usual.state["track"][13]]
        assert usual.read() == b"***shutdown***\0"


def test_gear_clutch_brake_and_focus_work(port):
    with Client(port) as client:
        grid = client.state
        assert client.act("(accel 1)(gear 1)", 49)["rpm"] > 5 * grid["rpm"]  # in the countdown, only the engine turns
        assert (grid["curLapTime"], client.state["curLapTime"]) == (-0.982, -0.002)
        assert (client.state["distRaced"], client.state["gear"], client.state["focus"]) == (0, 0, [-1] * 5)
        assert client.act("(accel 1)(gear 0)(focus -90)")["focus"] == pytest.approx([5] * 5, abs=0.1)
        assert client.act("(accel 1)(gear 0)(focus -90)", 48)["focus"] == [-1] * 5  # once a second
        assert abs(client.state["speedX"]) < 0.5
        assert client.state["curLapTime"] == pytest.approx(49 * 0.02 - 0.002)
        assert abs(client.act("(accel 1)(gear 1)(clutch 1)", 50)["speedX"]) < 0.5
        assert client.state["rpm"] > 8000
        assert client.act("(accel 0.6)(gear 1)", 100)["speedX"] > 15
        assert abs(client.act("(brake 1)(gear 0)", 100)["speedX"]) < 0.5
        assert client.act("(accel 0.4)(gear -1)", 100)["speedX"] < -5
        assert client.ask(b"(meta 1)") == b"***restart***\0"
        assert client.ask(b"SCR") == b"***identified***\0"
        assert client.read()["distRaced"] == 0


def test_a_client_races_to_the_flag_and_its_laps_are_timed(tmp_path):
    with scr_server("--track michigan --laps 2", tmp_path) as (port, _), Client(port) as client:
        while isinstance(state := client.state, dict):
            steer, gear = state["angle"] - 0.15 * state["trackPos"], 1 + int(state["speedX"] / 55)
            client.act(f"(steer {steer})(accel {0.6 * (state['speedX'] < 160)})(gear {gear})")
            last = state
    assert client.state == b"***shutdown***\0"
    assert last["distRaced"] == pytest.approx(2 * 2311.8 + 25, abs=3)
    assert last["lastLapTime"] > last["curLapTime"] > 2311 / (170 / 3.6)  # the first lap has the standing start
    assert last["damage"] == 0


def test_nonsense_and_vanished_clients_never_stop_it(port):
    rng = np.random.default_rng(0)
    with Client(port) as vanishing:
        vanishing.socket.send(b"(accel 1)")
    with Client(port, b"SCR(init 1 2 nan)") as client, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
        nonsense = [b"", b"(", b"(steer)", b"(steer nan)(accel 1e999)(gear 99)(focus 1e300)", b"((((" * 15000]
        for step, datagram in enumerate([*nonsense, *(rng.bytes(200) for _ in range(20))], 1):
            stranger.sendto(b"(meta 1)", ("127.0.0.1", port))
            assert client.act(datagram)["curLapTime"] == pytest.approx(step * 0.02 - 0.982)


def test_it_waits_for_a_slow_client_unless_in_real_time(port, tmp_path):
    with Client(port) as slow:
        slow.socket.send(b"SCR")  # as an impatient client repeats itself
        slow.socket.settimeout(0.3)
        with pytest.raises(TimeoutError):
            slow.read()
    with scr_server("--real-time --noisy", tmp_path) as (port, server), Client(port) as client:
        client.socket.send(b"(accel 0.6)(gear 1)")
        states = [client.read() for _ in range(75)]
        assert states[-1]["speedX"] > 1
        assert np.std([state["track"][0] for state in states]) == pytest.approx(0.5, rel=0.4)
        server.send_signal(signal.SIGINT)
        while isinstance(last := client.read(), dict):
            pass
        assert last == b"***shutdown***\0"


def test_it_listens_on_loopback_alone(port):
    rows = Path("/proc/net/udp").read_text().split()
    assert f"0100007F:{port:04X}" in rows


def test_bad_input_gets_one_line(port, tmp_path):
    assert "stop what has it" in refusal(f"drive-imitate serve-scr --port {port}", tmp_path)
    assert "did you mean forza" in refusal("drive-imitate serve-scr --track forsa --port 0", tmp_path)
    assert "cannot be run" in refusal("drive-imitate serve-scr -- no-such-program", tmp_path)


@given(
    st.binary(max_size=60) | st.from_regex(rb"(\((steer|gear|focus|accel) [-0-9.einfa ]{0,6}\)){1,4}", fullmatch=True)
)
def test_any_datagram_is_an_action_within_bounds(datagram):
    action = messages.Action.of(messages.parse(datagram))
    assert -1 <= action.steer <= 1 and 0 <= action.accel <= 1 and action.gear in range(-1, 7)


def test_the_games_own_race_files_are_understood():
    rules = read_race_file(find_torcs().data / "config/raceman/practice.xml")
    assert (rules["grid"], rules["traffic"], rules["laps"]) == (Grid(1, 100), 0, 20)
