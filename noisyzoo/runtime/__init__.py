"""Devices, precision, processes and progress."""
