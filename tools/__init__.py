"""Benchmarks, experiments and what they share with the tests. Run one from the checkout: `python -m tools.NAME`."""
