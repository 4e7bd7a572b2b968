"""Curate a manifest. Only the scores stay in memory, and a killed run resumes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from crispdepth.curation.assessing import Assessment, Assessor, LoadedPair, load_pair, shared_offset
from crispdepth.curation.outputs import PAGE, Journal, check_folder, write_mask, write_tables
from crispdepth.curation.report import Outcome, page, pair_pictures
from crispdepth.data.checking import check_pairs
from crispdepth.data.manifest import open_manifest
from crispdepth.errors import CrispdepthError, Report
from crispdepth.io.atomic import locked
from crispdepth.io.results import write_result
from crispdepth.io.threads import in_threads
from crispdepth.nn.device import find_device
from crispdepth.sharpedge.sacf import GAMMA

_PICTURED, _OFFSET_PAIRS, _THRESHOLD = 24, 32, 0.5
_EMPTY = {"score": 0, "reason": "no valid depth"}
_UNLIKE = "its saliency with depth differs from that without"


@dataclass(frozen=True)
class Settings:
    """The options of `crispdepth curate`."""

    score: str = "judge"
    gamma: float = GAMMA
    keep: float | None = None
    """The share to keep. By default, the pairs that are likelier to be sound than not."""
    masks: bool = False

    def __post_init__(self) -> None:
        if self.score not in ("judge", "sacf"):
            raise CrispdepthError(f"the score is judge or sacf, not {self.score!r}")
        for name, value in (("--gamma", self.gamma), ("--keep", self.keep)):
            if value is not None and not 0 < value <= 1:
                raise CrispdepthError(f"{name} is above 0 and at most 1, not {value:g}")

    def rate(self, assessment: Assessment) -> tuple[float, str]:
        """The score and the reason. The judge stands in where SACF has no subject to go by."""
        if self.score == "sacf" and not np.isnan(assessment.measures["sacf"]):
            return assessment.measures["sacf"], _UNLIKE
        return assessment.measures["judge"], assessment.fault

    def choose(self, scores: np.ndarray, has_depth: np.ndarray) -> np.ndarray:
        """The mask of the pairs to keep."""
        if self.keep is None:
            return scores >= _THRESHOLD
        keep = np.zeros(len(scores), bool)
        keep[np.argsort(-scores, kind="stable")[: max(1, round(self.keep * len(scores)))]] = True
        return keep & has_depth


def curate(
    path: Path,
    folder: Path,
    settings: Settings | None = None,
    device: str = "auto",
    report: Report = lambda *_: None,
    overwrite: bool = False,
) -> Outcome:
    """Score the manifest at `path`, and write the scores, the kept pairs and a report into
    `folder`."""
    settings, where, manifest = (
        settings or Settings(),
        find_device(device),
        open_manifest(path, "train"),
    )
    check_folder(folder, path, overwrite)
    has_depth = check_pairs(manifest, report)["has_depth"]
    assess = Assessor(where, settings.gamma)
    offset = shared_offset(in_threads(load_pair, manifest[:: -(-len(manifest) // _OFFSET_PAIRS)]))
    with locked(folder):
        journal = Journal(
            folder, manifest, (settings.score, settings.gamma, settings.masks, offset)
        )
        done = sum(1 for _ in journal)
        waiting = (offset.apply(manifest[index]) for index in range(done, len(manifest)))
        for index, opened in enumerate(in_threads(load_pair, waiting), done + 1):
            is_empty = opened.working is None
            journal.add(_EMPTY if is_empty else _row(opened, assess(opened), settings, folder))
            report("Scoring", index, len(manifest))
        scores = np.fromiter((row["score"] for row in journal), float)
        keep = settings.choose(scores, has_depth)
        outcome = Outcome(
            len(manifest),
            offset,
            write_tables(folder, manifest, journal, keep, offset, settings.masks),
        )
        shown = []
        for index in [index for index in np.argsort(scores, kind="stable") if has_depth[index]][
            :_PICTURED
        ]:
            assessment = assess(opened := load_pair(offset.apply(manifest[index])))
            name, reason = manifest[index].columns["image"], settings.rate(assessment)[1]
            shown.append(
                (name, scores[index], keep[index], reason, pair_pictures(opened, assessment))
            )
        write_result(folder / PAGE, page(path.name, outcome, scores, shown))
        journal.path.unlink()
    return outcome


def _row(
    opened: LoadedPair, assessment: Assessment, settings: Settings, folder: Path
) -> dict[str, Any]:
    score, reason = settings.rate(assessment)
    measures = {
        name: round(value, 5) for name, value in assessment.measures.items() if not np.isnan(value)
    }
    row = {"score": round(score, 6), "reason": reason, **measures}
    if settings.masks and assessment.trust.min() < _THRESHOLD:
        row["mask"] = write_mask(opened, assessment.trust, folder)
    return row
