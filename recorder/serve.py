"""drive-imitate serve-scr."""

import contextlib
import sys
from collections.abc import Sequence
from typing import Any

from recorder.config import ServeScrConfig
from recorder.console import say
from recorder.scr_watchers import Demonstrations, Follower, Videos
from torcs_sim.scr.heat import Heat
from torcs_sim.scr.ports import LOOPBACK, Ports
from torcs_sim.scr.rules import GAMES, Rules
from torcs_sim.scr.server import Server, Watch, open_game
from torcs_sim.scr.stand_in import StandIn


def serve_scr(config: ServeScrConfig) -> None:
    """Serve until interrupted; or run the command, and exit with its status if that is not 0."""
    rules = Rules(**(asked := _asked_of(config)))
    rules.require_possible()
    watchers = [Videos(config.video)] if config.video else list[Videos | Demonstrations]()
    watchers += [Demonstrations(config.record, rules)] if config.record else []
    with contextlib.ExitStack() as stack:
        followers = [stack.enter_context(contextlib.closing(Follower(watcher))) for watcher in watchers]

        def watch(heat: Heat, ports: Sequence[int]) -> None:
            for follower in followers:
                follower.follow(heat, ports)

        with Ports() as ports:
            if not config.command:
                _serve(ports, rules.game.port if config.port is None else config.port, rules, watch)
            elif status := StandIn(ports, config.port, asked, watch).run(config.command):
                sys.exit(status if status > 0 else 128 - status)


def _asked_of(config: ServeScrConfig) -> dict[str, Any]:
    """The `Rules` that the options set."""
    names = "track", "car", "traffic", "laps", "real_time", "noisy", "fuel", "seed"
    asked = {name: value for name in names if (value := getattr(config, name)) != getattr(ServeScrConfig, name)}
    if config.clients:
        asked["seats"] = tuple(range(config.clients))
    if config.game:
        asked["game"] = GAMES[config.game]
    return asked


def _serve(ports: Ports, first: int, rules: Rules, watch: Watch) -> None:
    listeners = [ports.enter_context(ports.listen(first and first + seat)) for seat in rules.seats]
    with contextlib.closing(open_game(rules)) as race:
        numbers = ", ".join(str(listener.getsockname()[1]) for listener in listeners)
        say(f"Serving SCR at {LOOPBACK}:{numbers}: {rules.car} on {rules.track}. Ctrl-C stops it.")
        Server(race, listeners, rules, say, watch).serve()
