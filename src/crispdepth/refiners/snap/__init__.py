"""A refiner that needs only a photo and its depth map."""
