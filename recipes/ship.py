"""Copy a trained folder into the package as a preset.

python recipes/ship.py runs/general general

`general` brings its trunk, which all shipped heads read. Any other preset must have that trunk.
"""

import argparse
import shutil
from dataclasses import asdict, replace
from pathlib import Path

from crispdepth.models.config import WEIGHTS_FILE, read_model_config
from crispdepth.models.folder import write_config
from crispdepth.models.presets import DEFAULT_MODEL, PRESETS, WEIGHTS
from crispdepth.nn.hub import SHIPPED_TRUNK, copy_trunk, find_trunk, trunk_digest


def ship(run: Path, name: str) -> None:
    config = read_model_config(run)
    if name == DEFAULT_MODEL:
        copy_trunk(config.trunk_in(run), find_trunk(SHIPPED_TRUNK))
    elif trunk_digest(config.trunk_in(run)) != trunk_digest(SHIPPED_TRUNK):
        raise SystemExit(f"{run} was trained on another trunk than the shipped one")
    shutil.copyfile(run / WEIGHTS_FILE, WEIGHTS / name / WEIGHTS_FILE)
    shared = replace(config, trunk=SHIPPED_TRUNK, tuned_blocks=0, holds_trunk=False)
    write_config(WEIGHTS / name, asdict(shared))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("name", choices={preset.network for preset in PRESETS.values()})
    ship(**vars(parser.parse_args()))
