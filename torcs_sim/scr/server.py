"""An SCR server over stock TORCS, with a port for each client."""

import contextlib
import math
import select
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from torcs_sim.race import Race
from torcs_sim.scr import messages
from torcs_sim.scr.heat import VISION, Heat
from torcs_sim.scr.messages import DEFAULT_ANGLES_DEG, Action
from torcs_sim.scr.rules import Rules

PATIENCE_S = 3.0  # for a client that keeps others waiting

Address = tuple[str, int]
Watch = Callable[[Heat, Sequence[int]], None]  # is given each race as it begins, and its clients' ports


@dataclass
class Client:
    address: Address
    angles_deg: Sequence[float]
    heard_s: float = -math.inf  # when it last acted
    owes: bool = False  # an answer
    is_absent: bool = False


def open_game(rules: Rules) -> Race:
    """Mistakes in the rules are found and the scene is loaded before any client has to wait for it."""
    rules.require_possible()
    race = Race(rules.track, VISION if rules.vision else None)
    Heat(race, rules, [DEFAULT_ANGLES_DEG] * len(rules.seats), np.random.default_rng(0)).state(0)
    return race


class Server:
    """A race begins when every port has a client. A new request ends it, unless it is for others who are still driving.

    Time stands still until all have answered, or one has and `PATIENCE_S` is up. In `real_time` it does not. The last
    action of a late client holds.
    """

    def __init__(
        self, race: Race, listeners: Sequence[socket.socket], rules: Rules, say: Callable[[str], None], watch: Watch
    ) -> None:
        self._race, self._listeners, self._rules, self._say, self._watch = race, listeners, rules, say, watch
        self._ports = [listener.getsockname()[1] for listener in listeners]
        self._rng = np.random.default_rng(rules.seed)
        self._clients: dict[int, Client] = {}  # by car
        self._heat: Heat | None = None
        self._due_s: float | None = None  # the next step

    def serve(self, until: Sequence[socket.socket] = (), once: bool = False) -> None:
        """Until interrupted, or one of `until` can be read; with `once`, until a race has run to its end."""
        try:
            while True:
                wait_s = None if self._due_s is None else max(0, self._due_s - time.monotonic())
                ready = select.select([*until, *self._listeners], [], [], wait_s)[0]
                if any(each in until for each in ready):
                    return
                for listener in ready:
                    self._hear(self._listeners.index(listener), *listener.recvfrom(messages.MAX_BYTES))
                if (heat := self._heat) and self._due_s is not None and self._due_s <= time.monotonic():
                    self._step(heat)
                    if once and heat.over:
                        return
        finally:
            self._end(messages.SHUTDOWN)

    def _hear(self, car: int, datagram: bytes, sender: Address) -> None:
        groups, seated = messages.parse(datagram), self._clients.get(car)
        client = seated if seated and seated.address == sender else None
        if "init" in groups or datagram.startswith(b"SCR"):
            if not client or client.heard_s > -math.inf:  # clients repeat the request until they hear the answer
                self._admit(car, sender, groups.get("init", []))
        elif client and self._heat:
            action = self._heat.entrants[car].action = Action.of(groups)
            client.heard_s, client.owes, client.is_absent = time.monotonic(), False, False
            if action.meta == 1:
                self._end(messages.RESTART)
            elif not self._rules.real_time:
                awaited = any(each.owes and not each.is_absent for each in self._clients.values())
                self._due_s = (self._due_s or client.heard_s + PATIENCE_S) if awaited else client.heard_s

    def _admit(self, car: int, address: Address, angles_deg: list[float]) -> None:
        others = [client for seat, client in self._clients.items() if seat != car]
        if self._heat and any(time.monotonic() - each.heard_s < PATIENCE_S for each in others):
            return
        if car in self._clients and self._clients[car].address != address:
            self._send(car, messages.SHUTDOWN)
        self._clients.pop(car, None)
        if self._heat:
            self._end(messages.SHUTDOWN)
        count = len(DEFAULT_ANGLES_DEG)
        self._clients[car] = Client(address, angles_deg[:count] if len(angles_deg) >= count else DEFAULT_ANGLES_DEG)
        self._send(car, messages.IDENTIFIED)
        if empty := [str(port) for seat, port in enumerate(self._ports) if seat not in self._clients]:
            self._say(f"Port {self._ports[car]} has its client; waiting for {', '.join(empty)}")
        else:
            self._begin()

    def _begin(self) -> None:
        angles_deg = [self._clients[car].angles_deg for car in sorted(self._clients)]
        self._heat = Heat(self._race, self._rules, angles_deg, self._rng)
        self._say("A race begins")
        self._watch(self._heat, self._ports)
        self._tell(self._heat)

    def _step(self, heat: Heat) -> None:
        for car, client in self._clients.items():
            if client.owes and not (client.is_absent or self._rules.real_time):
                client.is_absent = True
                self._say(f"The race goes on without waiting for port {self._ports[car]}, which is silent")
        heat.advance()
        if heat.over:
            self._end(messages.SHUTDOWN)
        else:
            self._tell(heat)

    def _tell(self, heat: Heat) -> None:
        for car, client in self._clients.items():
            state = heat.state(car)  # which keeps its lap times
            if not client.is_absent:  # or it would come back to a queue of old states
                self._send(car, state)
            client.owes = True
        now_s, step_s = time.monotonic(), self._rules.game.step_s
        self._due_s = max((self._due_s or now_s) + step_s, now_s) if self._rules.real_time else None

    def _end(self, word: bytes) -> None:
        heat, self._heat, self._due_s = self._heat, None, None
        if heat:
            heat.close()
            self._say(f"The race ended after {max(0, self._race.time_s):.2f} s")
            for place, car in enumerate(heat.standings(), 1):
                entrant = heat.entrants[car]
                laps = f"lap {entrant.laps} finished at {entrant.finish_s:.2f} s" if entrant.finish_s else None
                result = laps or f"{entrant.view.covered_m[0]:.0f} m"
                self._say(f"{place:3}. port {self._ports[car]}: {result}, damage {entrant.view.cars[0].damage}")
        for car in self._clients:
            self._send(car, word)
        self._clients = {}

    def _send(self, car: int, datagram: bytes) -> None:
        with contextlib.suppress(OSError):
            self._listeners[car].sendto(datagram, self._clients[car].address)
