"""Metrics as plain NumPy functions. Depth maps are H×W, and NaN in the truth is not scored."""
