"""Discovery, cloning, InfoGAIL, TRPO, PPO, BCO and DAgger. None of them knows TORCS."""
