"""Dense depth from known points and a predicted map: `refine --fill` and `--points`."""
