"""A run's folder: reading it, writing it, and bringing older ones up to date."""
