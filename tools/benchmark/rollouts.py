"""Rollouts (picture, features, policy), against the sum of their parts, on one core and on two."""

import pickle
from contextlib import closing

from drive_imitate.rollouts.collector import Collector
from drive_imitate.rollouts.driver import Eyes, PolicyDriver
from drive_imitate.rollouts.episodes import EpisodeJob
from drive_imitate.runs.run import Run
from feature_cache.config import MachineConfig
from feature_cache.encoder import load_encoder
from recorder.loop import drive
from recorder.seeds import Purpose, episode_seeds
from tools.benchmark.bare import Bare
from tools.benchmark.timing import RUN, Rows, on_cores, seconds, side_by_side


def measure() -> Rows:
    run = Run.open(RUN)
    recipe, code = run.recipe_on(MachineConfig(device="cpu")), run.codes[0]
    encode, actor = load_encoder(recipe), run.policy.actor()
    with run.spec.make_env() as env:
        start, _ = episode_seeds(Purpose.EVALUATION, 0, 0, 0)
        driven = drive(env, PolicyDriver(actor, Eyes(run.spec, encode), code), start)
    frames, results = [observation["frame"] for observation in driven.observations], []

    def step_s(collector: Collector, cores: int) -> float:
        results.clear()
        with on_cores(
            cores
        ):  # a collector starts its threads and games at its first episodes, and they keep these cores
            took_s = seconds(lambda: results.extend(collector.drive(actor, [code] * 3 * cores, Purpose.EVALUATION, 0)))
        return took_s / sum(len(result.rollout) for result in results)

    with (
        Collector(run.spec, recipe, 1) as one,
        Collector(run.spec, recipe, 2) as two,
        closing(Bare(driven.infos[0]["setup"], driven.actions)) as bare,
    ):
        one_s, two_s, engine_s, encoder_s = side_by_side(
            lambda: step_s(one, 1),
            lambda: step_s(two, 2),
            lambda: bare.step_s(draw=True),
            lambda: seconds(lambda: [encode(frame) for frame in frames]) / len(frames),
            rounds=3,
        )
    parts = f"physics and render ({engine_s * 1e3:.1f} ms) plus encoder ({encoder_s * 1e3:.1f} ms)"
    yield "rollout step on one core", f"{one_s * 1e3:.1f} ms, {one_s / (engine_s + encoder_s):.2f}× {parts}"
    yield "rollouts on two cores", f"{1 / two_s:.0f} steps a second, {one_s / two_s:.2f}× one core"

    job, steps = EpisodeJob(actor, code, (Purpose.TRAINING, 0, 0, 0)), len(results[0].rollout)
    sent, received = (len(pickle.dumps(message)) / steps / 1e3 for message in (job, results[0]))  # as Ray packs them
    yield "traffic to a Ray worker, and back", f"{sent:.1f} kB and {received:.1f} kB a step"
