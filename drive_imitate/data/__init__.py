"""Episodes as the learner sees them."""
