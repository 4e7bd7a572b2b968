"""Photos and depth files, to and from plain arrays."""
