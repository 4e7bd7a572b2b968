"""Run a whole evaluation and write its files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair
from crispdepth.depth import read_depth
from crispdepth.errors import CrispdepthError
from crispdepth.evaluation.alignment import parse_alignment
from crispdepth.evaluation.protocols import find_protocol
from crispdepth.evaluation.report import PAGE, Report
from crispdepth.evaluation.scoring import Predictor, compare
from crispdepth.evaluation.summary import Summary
from crispdepth.io.atomic import write_text
from crispdepth.io.jobs import refuse_others
from crispdepth.io.naming import match_results, no_result
from crispdepth.io.pages import GENERATOR
from crispdepth.models import load


@dataclass(frozen=True)
class FromModel:
    name: str
    device: str = "auto"
    kind: str | None = None
    refiner: str = "auto"
    quality: str = "balanced"
    runtime: str | None = None

    def predictor(self, pairs: Sequence[Pair]) -> Predictor:
        model = load(self.name, self.device, self.kind, self.quality, self.runtime)
        return lambda pair, photo: model.predict(photo, pair.camera, self.refiner)


@dataclass(frozen=True)
class FromFolder:
    """The other fields are those of `read_depth`."""

    name: Path
    kind: str | None = None
    scale: float | None = None
    missing: float | None = None

    def predictor(self, pairs: Sequence[Pair]) -> Predictor:
        photos = [pair.image for pair in pairs]
        files = match_results(photos, self.name)
        for photo in photos:
            if photo not in files:
                raise no_result(photo, self.name)
        return lambda pair, _: read_depth(files[pair.image], self.kind, self.scale, self.missing)


def run_evaluation(
    manifest: Path,
    subject: FromModel | FromFolder,
    protocol: str = "full",
    alignment: str = "auto",
    json: Path | None = None,
    report: Path | None = None,
    track: Callable[[Sequence[Pair]], Iterable[Pair]] = iter,
) -> Summary:
    rules, alignment, pairs = (
        find_protocol(protocol),
        parse_alignment(alignment),
        read_manifest(manifest, "test"),
    )
    _check_outputs(
        json, report, [manifest, *(path for pair in pairs for path in (pair.image, pair.depth))]
    )
    refiner = subject.refiner if isinstance(subject, FromModel) else None
    summary = Summary(str(subject.name), str(manifest), rules, len(pairs), refiner)
    pictures = Report()
    for found in compare(track(pairs), subject.predictor(pairs), rules, alignment):
        score = summary.add(found)
        if report is not None:
            pictures.add(found, score)
    if not summary.scores:
        raise CrispdepthError(f"{manifest}: no pair has truth that protocol {rules.name} scores")
    if json is not None:
        write_text(json, summary.to_json())
    if report is not None:
        write_text(report / PAGE, pictures.page(summary))
    return summary


def _check_outputs(json: Path | None, report: Path | None, inputs: Sequence[Path]) -> None:
    if report is not None and report.exists() and not report.is_dir():
        raise CrispdepthError(f"{report}: is a file, not a folder")
    for path, mark in ((json, '"subject":'), (report and report / PAGE, GENERATOR)):
        if path is not None:
            refuse_others(path, mark, inputs)
