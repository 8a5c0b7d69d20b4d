"""Discovery, cloning, InfoGAIL, TRPO, PPO and DAgger."""
