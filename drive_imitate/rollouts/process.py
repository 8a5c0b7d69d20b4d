"""A worker in a process of its own, for episodes without pictures.

It is started with `subprocess`, since `multiprocessing` would run the user's script again. It ends when its socket
closes, so it cannot outlive its parent, and it takes its jobs from that socket alone.
"""

import contextlib
import os
import socket
import subprocess
import sys
from multiprocessing.connection import Connection
from typing import Any

from drive_imitate.env_spec import EnvSpec
from drive_imitate.rollouts.worker import Worker
from torcs_sim.errors import DriveError, WorkerLostError


class WorkerProcess:
    def __init__(self, spec: EnvSpec, observe: str | None) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the caller, who then closes it
            )
        self._connection = Connection(ours.detach())
        self._connection.send((spec, observe))

    def drive(self, job: Any) -> Any:
        try:
            self._connection.send(job)
            reply = self._connection.recv()
        except EOFError, OSError:
            raise WorkerLostError(f"a worker died (exit status {self._process.wait()})") from None
        if isinstance(reply, DriveError):
            raise reply
        return reply

    def close(self) -> None:
        self._connection.close()
        self._process.wait()


def _serve(connection: Connection) -> None:
    spec, observe = connection.recv()
    with contextlib.ExitStack() as stack:
        worker = None
        while True:
            job = connection.recv()
            try:
                worker = worker or stack.enter_context(contextlib.closing(Worker(spec, observe, None)))
                connection.send(worker.drive(job))
            except DriveError as error:
                connection.send(error)


if __name__ == "__main__":
    with contextlib.suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
