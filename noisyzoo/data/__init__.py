"""Benchmarks, the user's own images, label noise and batches."""
