"""Arrays in, doubts out."""
