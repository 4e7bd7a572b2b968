"""Seeded rendered scenes: photos with exact depth, sky and saliency. Needs the `train` extra."""
