"""Manifests, training labels and rendered scenes."""
