"""A stand-in for the patched `torcs` that gym-torcs and its forks launch.

The command is only a stub, which its launcher can see and kill by that name. Its game runs here for as long as it
lives, out of reach of the launcher's interpreter and variables.
"""

import contextlib
import itertools
import json
import os
import select
import shlex
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from threading import Thread
from typing import Any

from torcs_sim.errors import DriveError
from torcs_sim.scr import stub
from torcs_sim.scr.ports import Ports
from torcs_sim.scr.rules import CHAMPIONSHIP, GYM_TORCS, Game, Rules, read_race_file
from torcs_sim.scr.server import Server, Watch, open_game

UNSHIPPED_RACE_FILE = "gym_torcs/raceconfigs/default.xml"  # what the package names by default, and does not ship
GYM_TORCS_FLAGS = {"-vision", "-raceconfig", "-p"}  # which the championship's game does not have
RELAUNCH_PATIENCE_S = 5
SOCKET, MAX_BYTES = "games", 2**16


class StandIn:
    """`overrides` are of `Rules`, and come before a launch's flags and race file. `port` is the first client's."""

    def __init__(self, ports: Ports, port: int | None, overrides: Mapping[str, Any], watch: Watch) -> None:
        self._ports, self._port, self._overrides, self._watch = ports, port, overrides, watch
        self._games: dict[socket.socket, Thread] = {}  # by the link to each one's stub

    def run(self, command: Sequence[str]) -> int:
        """Run `command` with the stand-in first on its PATH, and return its exit status."""
        for _, ports in self._offers(Rules(**self._overrides), {}):
            for port in ports:  # or the command's client would join someone else's game
                self._ports.listen(port).close()
        with tempfile.TemporaryDirectory(prefix="stand-in-") as folder, _listening_in(folder) as listener:
            path = os.pathsep.join([str(_write_commands(Path(folder))), *os.get_exec_path()])
            (doorman := Thread(target=self._accept, args=[listener])).start()
            try:
                return subprocess.call(command, env={**os.environ, "PATH": path})
            except OSError as error:
                raise DriveError(f"{command[0]} cannot be run ({error.strerror}): check its name") from None
            finally:
                listener.shutdown(socket.SHUT_RDWR)
                doorman.join()
                self._end_games()

    def _accept(self, listener: socket.socket) -> None:
        while True:
            try:
                link, _ = listener.accept()
            except OSError:
                return
            folder, name, *flags = json.loads(link.recv(MAX_BYTES) or '["", "a stub that was killed at once"]')
            if name == "torcs":
                self._games = {each: game for each, game in self._games.items() if game.is_alive()}
                self._games[link] = Thread(target=self._host, args=[link, Path(folder), flags])
                self._games[link].start()
                continue
            if name == "kill":
                self._end_games()
            link.close()

    def _end_games(self) -> None:
        for link, game in self._games.items():
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RD)
            game.join()

    def _host(self, link: socket.socket, folder: Path, flags: Sequence[str]) -> None:
        with link:
            try:
                self._play(link, folder, dict(itertools.pairwise([*flags, ""])))
            except DriveError as error:
                with contextlib.suppress(OSError):
                    link.send(f"torcs: error: {error}".encode())

    def _play(self, link: socket.socket, folder: Path, flags: Mapping[str, str]) -> None:
        """`flags` gives the word after each. Those that are not read are about the window, the clock and recording."""
        rules = replace(_rules_of(flags, folder), **self._overrides)
        with contextlib.ExitStack() as stack:
            offers = [
                (game, [stack.enter_context(self._ports.listen(port, RELAUNCH_PATIENCE_S)) for port in ports])
                for game, ports in self._offers(rules, flags)
            ]
            race = open_game(rules)
            with contextlib.closing(race), stack.pop_all():  # the ports go first
                ready = select.select([link, *(each for _, listeners in offers for each in listeners)], [], [])[0]
                if link not in ready:
                    game, listeners = next(offer for offer in offers if ready[0] in offer[1])
                    server = Server(race, listeners, replace(rules, game=game), lambda _: None, self._watch)
                    server.serve(until=[link], once="-r" in flags)

    def _offers(self, rules: Rules, flags: Mapping[str, str]) -> list[tuple[Game, list[int]]]:
        """The ports to listen on. Where nothing names one, the first client to call settles which game it expects."""
        if "-p" in flags:
            if not flags["-p"].isdecimal():
                raise DriveError(f"-p takes a port's number, not {flags['-p']!r}")
            firsts = [int(flags["-p"])]
        else:
            firsts = [self._port - min(rules.seats)] if self._port else [GYM_TORCS.port, CHAMPIONSHIP.port]
        offers = []
        for first in firsts:
            is_scr = CHAMPIONSHIP.port <= first < GYM_TORCS.port and GYM_TORCS_FLAGS.isdisjoint(flags)
            game = self._overrides.get("game", CHAMPIONSHIP if is_scr else GYM_TORCS)
            offers.append((game, [first + seat for seat in rules.seats]))
        return offers


def _rules_of(flags: Mapping[str, str], folder: Path) -> Rules:
    rules = Rules(fuel="-nofuel" not in flags, noisy="-noisy" in flags, vision="-vision" in flags)
    named = flags.get("-raceconfig") or flags.get("-r")
    if named and ((path := folder / named).exists() or not path.match(UNSHIPPED_RACE_FILE)):
        return replace(rules, **read_race_file(path))
    return rules


def _listening_in(folder: str) -> socket.socket:
    listener, descriptor = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET), os.open(folder, os.O_PATH)
    listener.bind(f"/proc/self/fd/{descriptor}/{SOCKET}")  # a socket's path is limited to 107 bytes
    os.close(descriptor)
    listener.listen()
    return listener


def _write_commands(folder: Path) -> Path:
    """`torcs`, and the commands with which its launchers would end other people's games and type into their windows."""
    (python := folder / "torcs").symlink_to(Path(sys.executable).resolve())  # which names the process
    call = shlex.join([str(python), "-IS", stub.__file__, str(folder / SOCKET)])
    kill = f'for word; do case "$word" in torcs|torcs-bin) exec {call} kill;; esac; done\n'
    scripts = {"torcs": f'exec {call} torcs "$@"', "xte": "exit 0"}
    for name in "pkill", "killall":
        scripts[name] = f'{kill}PATH={shlex.quote(os.pathsep.join(os.get_exec_path()))}\nexec {name} "$@"'
    (commands := folder / "bin").mkdir()
    for name, script in scripts.items():
        (commands / name).write_text(f"#!/bin/sh\n{script}\n")
        (commands / name).chmod(0o700)
    return commands
