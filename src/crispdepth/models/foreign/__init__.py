"""Other people's depth models, through `transformers`."""
