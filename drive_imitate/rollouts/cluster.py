"""The same workers on an existing Ray cluster.

Episodes are Ray tasks, and each of Ray's processes keeps its game between them. Unlike actors, tasks move to
the nodes that are left when one is lost.
"""

import copy
import functools
import logging
import os
import socket
from importlib.metadata import version
from typing import Any, Self
from urllib.parse import urlsplit

from drive_imitate.env_spec import EnvSpec
from drive_imitate.rollouts.worker import Worker
from feature_cache.encoder import CpuEncoder
from recorder.console import count, say
from torcs_sim.errors import DriveError, WorkerLostError
from torcs_sim.install import find_torcs

os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise DriveError("--ray needs Ray: in the checkout, run `pip install '.[ray]'`") from None

CONNECT_TIMEOUT_S, CHECK_TIMEOUT_S, PATIENCE_S = 3, 30, 5
HTTP2_GREETING, HTTP2_SETTINGS_FRAME = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\x04"


class Cluster:
    """A connection to a cluster. It stands in for any number of workers at once."""

    def __init__(self, address: str, spec: EnvSpec, observe: str | None, encoder: CpuEncoder | None) -> None:
        _connect(address)
        try:
            nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
            _check(nodes, address)
        except BaseException:
            ray.shutdown()
            raise
        self.cores = int(sum(node["Resources"]["CPU"] for node in nodes))
        self._task = ray.remote(num_cpus=1, max_retries=0)(_drive)  # the pool retries, and says so
        self._setting = ray.put((spec, observe, *((encoder.model, encoder.resolution) if encoder else ())))
        say(f"Driving on {count(len(nodes), 'Ray node')} with {count(self.cores, 'core')}")

    def drive(self, job: Any) -> Any:
        episode = self._task.remote(self._setting, job)
        try:
            while not ray.wait([episode], timeout=PATIENCE_S)[0]:
                if not ray.cluster_resources().get("CPU"):
                    raise DriveError("the Ray cluster has no cores left: bring its nodes back, and run this again")
            return copy.deepcopy(ray.get(episode))  # its arrays are read-only views of Ray's store
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise WorkerLostError(f"a Ray worker was lost ({type(error).__name__})") from None

    def close(self) -> None:
        """Nothing to do for one worker: Ray owns the processes."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        ray.shutdown()


def _connect(address: str) -> None:
    way_out = "give the HOST:PORT that `ray start --head` printed, on a machine that has joined the cluster"
    try:
        parts = urlsplit(f"//{address}")
        if not parts.port:
            raise ValueError("it has no port")
        with socket.create_connection((parts.hostname, parts.port), CONNECT_TIMEOUT_S) as probe:
            probe.sendall(HTTP2_GREETING)  # Ray speaks gRPC. By itself, it would retry a wrong port for minutes.
            if probe.recv(4)[3:] != HTTP2_SETTINGS_FRAME:
                raise ValueError("something else does")
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise DriveError(f"no Ray cluster answers at {address} ({str(error).splitlines()[0]}): {way_out}") from None


def _check(nodes: list[dict[str, Any]], address: str) -> None:
    """Every node that may be given an episode needs TORCS and this version of the package."""
    if not nodes:
        raise DriveError(f"the Ray cluster at {address} has no cores: start a node with `ray start --num-cpus N`")

    def installed_version() -> str:  # nested, so that Ray sends its code and the node need not import torch for it
        find_torcs()
        return version("drive-imitate")

    checks = [
        ray.remote(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))(
            installed_version
        ).remote()
        for node in nodes
    ]
    for node, check in zip(nodes, checks, strict=True):
        name, ours = f"the Ray node {node['NodeManagerAddress']} ({node['NodeID'][:8]})", version("drive-imitate")
        try:
            theirs = ray.get(check, timeout=CHECK_TIMEOUT_S)
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), DriveError):
                raise DriveError(f"on {name}, {cause}") from None
            raise DriveError(
                f"{name} cannot run drive-imitate ({type(cause or error).__name__}): install it there"
            ) from None
        if theirs != ours:
            raise DriveError(f"{name} has drive-imitate {theirs}: install {ours} there")


@functools.lru_cache(maxsize=1)
def _resident_worker(spec: EnvSpec, observe: str | None, model: bytes = b"", resolution: str = "") -> Any:
    return Worker(spec, observe, CpuEncoder(model, resolution) if model else None)


def _drive(setting: tuple, job: Any) -> Any:
    try:
        return _resident_worker(*setting).drive(job)
    except WorkerLostError:
        _resident_worker.cache_clear()
        raise
