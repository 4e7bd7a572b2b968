"""Peak memory of `curate` and `train` on a manifest, as a ratio to that on a tenth of it.

python benchmarks/memory.py nyu/train.csv
"""

import argparse
import tempfile
from pathlib import Path

from processes import command_cost

from crispdepth.data.manifest import read_manifest, write_manifest


def main(manifest: Path, steps: int) -> None:
    rows = [{**pair.columns, **pair.files} for pair in read_manifest(manifest)]
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"{every}.csv") for every in (10, 1)]
        for path in paths:
            write_manifest(path, rows[:: int(path.stem)])
        for command, *options in (["curate"], ["train", "--steps", steps]):
            few, many = (
                command_cost(command, path, "-o", f"{path}.{command}", *options).gigabytes
                for path in paths
            )
            print(f"{command}: {many / few:.2f}× for {len(rows)} pairs; {many:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--steps", type=int, default=20)
    main(**vars(parser.parse_args()))
