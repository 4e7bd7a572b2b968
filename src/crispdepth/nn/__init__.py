"""Layers and losses that more than one network uses."""
