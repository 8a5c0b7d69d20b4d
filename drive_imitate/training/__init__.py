"""Putting the stages of a run together, and running them."""
