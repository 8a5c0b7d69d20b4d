"""All that the learner knows about cars: the state, the styles of laps, the starts and the extra rewards."""
