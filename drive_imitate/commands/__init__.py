"""One function for each command. Their configs are in `config.py`."""
