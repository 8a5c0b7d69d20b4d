"""`resolve` turns a config into a plan, and `run_stages` carries the plan out."""
