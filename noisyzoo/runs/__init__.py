"""A run from start to end: its source, its spec, its stages and its folder, and many runs at once."""
