"""The page of `crispdepth app`."""
