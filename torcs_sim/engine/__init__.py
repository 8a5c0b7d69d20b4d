"""The boundary to the game: `Engine` in the caller's process, and `World` and `View` in the one that it starts."""
