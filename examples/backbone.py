"""A backbone of your own. Any nn.Module will do; this one only averages blocks of pixels."""

from pathlib import Path

import torch

import drive_imitate as di

di.add_backbone("blocks", torch.nn.AvgPool2d(5))

demos = Path("demos/turn")
di.record_demos(di.RecordConfig("turn", "scripted", episodes=2, steps=20, seed=0, out=demos))
run = di.train_driver(di.TrainConfig((demos,), backbone="blocks", algo="bc", latent=0))
print("The policy sees maps of", tuple(run.policy.feature_mean.shape))
