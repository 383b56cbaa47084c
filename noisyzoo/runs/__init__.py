"""A run from start to end: its data, its folder, resuming, and many runs at once."""
