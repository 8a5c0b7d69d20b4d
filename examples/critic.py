"""A critic loss of your own: the least-squares GAN's."""

from pathlib import Path

import drive_imitate as di


class LeastSquaresCritic(di.Critic):
    """`reward`, which standardises the score, can be replaced too."""

    def loss(self, demonstrated, driven):
        return (self.score(demonstrated) - 1).square().mean() + (self.score(driven) + 1).square().mean()


di.add_critic("least-squares", LeastSquaresCritic)

demos = Path("demos/circles")
di.record_demos(di.RecordConfig("circles", "scripted", episodes=6, seed=0, out=demos))
run = di.train_driver(di.TrainConfig((demos,), latent=3, critic="least-squares", env_steps=1200))
print((run.folder / "metrics.csv").read_text())
