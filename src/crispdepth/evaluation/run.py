"""Run a whole evaluation and write its files."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crispdepth.data.manifest import read_manifest
from crispdepth.data.pair import Pair
from crispdepth.data.reading import ReadOptions
from crispdepth.errors import CrispdepthError
from crispdepth.evaluation.protocols import find_protocol, parse_alignment
from crispdepth.evaluation.report import PAGE, Report
from crispdepth.evaluation.scoring import PairPredictor, Summary, compare
from crispdepth.io.jobs import check_outputs
from crispdepth.io.naming import identities, match_results, no_result
from crispdepth.io.results import write_result
from crispdepth.models import load


@dataclass(frozen=True)
class FromModel:
    """A model to score, with the options of `load`."""

    name: str
    device: str = "auto"
    kind: str | None = None
    refiner: str = "auto"
    quality: str = "balanced"
    runtime: str | None = None

    def files(self, pairs: Sequence[Pair]) -> dict[Path, list[Path]]:
        """A model has no files of predictions."""
        return {}

    def predictor(self, files: dict[Path, list[Path]]) -> PairPredictor:
        """Load the model."""
        model = load(self.name, self.device, self.kind, self.quality, self.runtime, force=True)
        return lambda pair, photo: model.predict(photo, pair.camera, self.refiner)


@dataclass(frozen=True)
class FromFolder:
    """A folder of depth files to score."""

    name: Path
    read_options: ReadOptions

    def files(self, pairs: Sequence[Pair]) -> dict[Path, list[Path]]:
        """Each photo's. No file of the manifest's own, such as its truth, is taken for one."""
        photos = [pair.image for pair in pairs]
        own = identities(path for pair in pairs for path in pair.files.values())
        files = match_results(photos, self.name, own)
        for photo in photos:
            if photo not in files and (truth := match_results([photo], self.name)):
                raise CrispdepthError(f"{truth[photo][0]}: is the truth itself, and no prediction")
            if photo not in files:
                raise no_result(photo, self.name)
        return files

    def predictor(self, files: dict[Path, list[Path]]) -> PairPredictor:
        """Reads each pair's file."""
        return lambda pair, _: self.read_options.read(*files[pair.image])


def run_evaluation(
    manifest: Path,
    subject: FromModel | FromFolder,
    protocol: str = "full",
    alignment: str = "auto",
    json: Path | None = None,
    report: Path | None = None,
    track: Callable[[Sequence[Pair]], Iterable[Pair]] = iter,
    overwrite: bool = False,
) -> Summary:
    """Score `subject` on a manifest, and write the `json` file and the `report` folder if they are
    named."""
    rules, alignment, pairs = (
        find_protocol(protocol),
        parse_alignment(alignment),
        read_manifest(manifest, "test"),
    )
    if report is not None and report.exists() and not report.is_dir():
        raise CrispdepthError(f"{report}: is a file, not a folder")
    inputs = [manifest, *(path for pair in pairs for path in pair.files.values())]
    files = subject.files(pairs)
    inputs += [path for paths in files.values() for path in paths]
    check_outputs([path for path in (json, report and report / PAGE) if path], inputs, overwrite)
    refiner = subject.refiner if isinstance(subject, FromModel) else None
    summary = Summary(str(subject.name), str(manifest), rules, len(pairs), refiner)
    pictures = Report()
    for comparison in compare(track(pairs), subject.predictor(files), rules, alignment):
        score = summary.add(comparison)
        if report is not None:
            pictures.add(comparison, score)
    if not summary.scores:
        raise CrispdepthError(f"{manifest}: no pair has truth that protocol {rules.name} scores")
    if json is not None:
        write_result(json, summary.to_json())
    if report is not None:
        write_result(report / PAGE, pictures.page(summary))
    return summary
