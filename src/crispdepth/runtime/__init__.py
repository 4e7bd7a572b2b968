"""Run a network on arrays: through OpenVINO on a CPU, through torch elsewhere."""
