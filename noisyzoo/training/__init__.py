"""The one loop and its step."""
