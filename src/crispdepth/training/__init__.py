"""Train a model on manifests of photos and depth. Needs the `train` extra."""
