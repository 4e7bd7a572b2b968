"""Pull a model's tuned trunk part of the way back to the one that it started from.

python recipes/blend.py runs/tuned runs/clean runs/blended --share 0.4

A trunk that is tuned fast on a few thousand photos forgets much of what it knew. A mean of the two
sets of weights keeps most of both (Wortsman et al. 2022).
"""

import argparse
from pathlib import Path

from crispdepth.models.folder import read_model, read_trunk, write_model


def main(tuned: Path, start: Path, output: Path, share: float) -> None:
    config, network = read_model(tuned)
    trunk, first = read_trunk(tuned, config), read_trunk(start, read_model(start)[0])
    for weight, before in zip(trunk.parameters(), first.parameters(), strict=True):
        weight.lerp_(before, 1 - share)
    write_model(output, config, network, trunk)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("tuned", "start", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--share", type=float, default=0.4, help="Of the tuned weights.")
    main(**vars(parser.parse_args()))
