"""Studies whose trials the user's own code runs."""
