"""Score a model, or anyone's depth files, against a manifest."""
