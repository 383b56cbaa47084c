"""Reading a user's own photos and labels."""
