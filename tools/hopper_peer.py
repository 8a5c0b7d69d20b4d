"""The `imitation` library's side of tools/hopper_race.py, which runs it in that library's own environment."""

import sys
import time

BEGAN_S = time.perf_counter()


def main(tables: str, seed: str, start: str, needed: str, limit_s: str) -> None:
    import numpy as np
    from imitation.algorithms.adversarial.gail import GAIL
    from imitation.algorithms.bc import BC
    from imitation.data.types import Trajectory
    from imitation.policies.base import NormalizeFeaturesExtractor
    from imitation.rewards.reward_nets import BasicRewardNet
    from imitation.util.logger import configure
    from imitation.util.networks import RunningNorm
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    rows, quiet = list(np.load(tables).values()), configure(format_strs=[])
    demos = [Trajectory(seen, done, None, False) for seen, done in zip(rows[::2], rows[1::2], strict=True)]
    games, trials = (make_vec_env("Hopper-v4", count, seed=int(seed) + count) for count in (8, 5))  # it has no v5
    spaces, normalised = (games.observation_space, games.action_space), NormalizeFeaturesExtractor
    learner = PPO(
        "MlpPolicy",
        games,
        n_steps=512,
        batch_size=512,
        seed=int(seed),
        policy_kwargs={"features_extractor_class": normalised},
    )
    critic = BasicRewardNet(*spaces, normalize_input_layer=RunningNorm)
    gail = GAIL(
        demonstrations=demos,
        demo_batch_size=128,
        venv=games,
        gen_algo=learner,
        reward_net=critic,
        n_disc_updates_per_round=8,
        allow_variable_horizon=True,
        custom_logger=quiet,
    )
    cloner = BC(
        observation_space=spaces[0],
        action_space=spaces[1],
        rng=np.random.default_rng(int(seed)),
        policy=learner.policy,
        demonstrations=demos,
        batch_size=128,
        custom_logger=quiet,
    )
    scoring_s = mean = 0.0
    while mean < float(needed) and time.perf_counter() - BEGAN_S - scoring_s < float(limit_s):
        cloner.train(n_batches=500, progress_bar=False) if start == "clone" else gail.train(gail.gen_train_timesteps)
        paused_s = time.perf_counter()
        mean = evaluate_policy(learner, trials, 5)[0]
        scoring_s += time.perf_counter() - paused_s
    taken_s = time.perf_counter() - BEGAN_S - scoring_s
    print(f"seed {seed}: its {'BC' if start == 'clone' else 'GAIL'} has a return of {mean:.0f} after {taken_s:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
