"""Measuring runs. This, unlike training, may read the styles of what was driven."""
