"""The networks: policy, value function, critic and posterior."""
