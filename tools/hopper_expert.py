"""A Hopper expert, trained with Stable-Baselines3's PPO. Run as `python -m tools.hopper_expert`."""

from collections.abc import Callable

import numpy as np
import safetensors.numpy
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

from recorder.console import say
from recorder.files import write_whole
from tools.experiment import RESULTS

HOPPER = "Hopper-v5"
WEIGHTS = RESULTS / "hopper-expert.safetensors"
GOOD_RETURN, CHECK_EVERY_STEPS = 3100, 20_480


def expert() -> Callable[[np.ndarray], np.ndarray]:
    """Its mean action. It is trained the first time."""
    if not WEIGHTS.exists():
        write_whole(WEIGHTS, safetensors.numpy.save(_train()))
    weights = safetensors.numpy.load_file(WEIGHTS)

    def layer(name: str, inputs: np.ndarray) -> np.ndarray:
        return weights[f"{name}.weight"] @ inputs + weights[f"{name}.bias"]

    def act(observation: np.ndarray) -> np.ndarray:
        hidden = ((observation - weights["mean"]) / weights["std"]).clip(-10, 10)
        for index in (0, 2):
            hidden = np.tanh(layer(f"mlp_extractor.policy_net.{index}", hidden))
        return layer("action_net", hidden)

    return act


def _train() -> dict[str, np.ndarray]:
    torch.set_num_threads(1)
    games = VecNormalize(make_vec_env(HOPPER, 4, seed=0))
    trials = VecNormalize(make_vec_env(HOPPER, 5, seed=1000), training=False, norm_reward=False)
    trials.obs_rms = games.obs_rms
    model = PPO("MlpPolicy", games, 4e-4, n_steps=512, batch_size=128, policy_kwargs={"log_std_init": -0.3}, seed=1)
    while True:
        model.learn(CHECK_EVERY_STEPS, reset_num_timesteps=False)
        say(f"{model.num_timesteps:,} steps: a return of {(mean := evaluate_policy(model, trials, 5)[0]):.0f}")
        if mean >= GOOD_RETURN and evaluate_policy(model, trials, 20)[0] >= GOOD_RETURN:
            scales = {"mean": games.obs_rms.mean, "std": np.sqrt(games.obs_rms.var + games.epsilon)}
            return scales | {name: value.numpy() for name, value in model.policy.state_dict().items()}


if __name__ == "__main__":
    expert()
