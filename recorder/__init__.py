"""Demonstrations: the driving loop that makes them, the files that hold them, and the window that shows them."""
