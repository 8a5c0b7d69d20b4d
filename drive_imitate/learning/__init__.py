"""InfoGAIL and its parts. Nothing here knows about TORCS; `infogail.py` holds the algorithm."""
