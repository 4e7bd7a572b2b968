"""The result of an evaluation, as text and as JSON."""

import json
import math
from dataclasses import dataclass, field

from crispdepth.evaluation.protocols import ALIGNMENTS, Protocol
from crispdepth.evaluation.scoring import METRICS, Comparison, average, measure
from crispdepth.io.results import BLANK


def figure(name: str, value: float) -> str:
    if math.isnan(value):
        return "n/a"
    return f"{value:.3%}" if name in ("flying_pixels", "stray_edges") else f"{value:.4f}"


@dataclass(frozen=True)
class Score:
    image: str
    alignment: str
    coverage: float
    metrics: dict[str, float]


@dataclass
class Summary:
    subject: str
    manifest: str
    protocol: Protocol
    rows: int
    refiner: str | None = None
    scores: list[Score] = field(default_factory=list)

    def add(self, found: Comparison) -> Score:
        self.scores.append(
            Score(found.pair.columns["image"], found.alignment, found.coverage, measure(found))
        )
        return self.scores[-1]

    @property
    def means(self) -> dict[str, float]:
        return average([each.metrics for each in self.scores])

    @property
    def alignments(self) -> list[str]:
        return sorted({each.alignment for each in self.scores})

    @property
    def coverage(self) -> float:
        return sum(each.coverage for each in self.scores) / len(self.scores)

    def heading(self) -> list[str]:
        lines = [
            f"{self.subject} on {self.manifest}: {len(self.scores)} images",
            f"Protocol: {self.protocol.name} ({self.protocol.description})",
            "Alignment: " + ", ".join(f"{name} ({ALIGNMENTS[name]})" for name in self.alignments),
        ]
        if self.refiner is not None:
            lines.append(f"Refiner: {self.refiner}")
        if len(self.scores) < self.rows:
            lines.append(f"Left out, with no truth to score: {self.rows - len(self.scores)}")
        if self.coverage < 1:
            lines.append(f"Not scored, with no predicted value: {1 - self.coverage:.3%} of pixels")
        return lines

    def table(self) -> list[tuple[str, str]]:
        return [(METRICS[name], figure(name, value)) for name, value in self.means.items()]

    def to_json(self) -> str:
        def plain(metrics: dict[str, float]) -> dict[str, float | None]:
            return {
                name: value if math.isfinite(value) else None for name, value in metrics.items()
            }

        result = {
            "seal": BLANK,
            "subject": self.subject,
            "manifest": self.manifest,
            "protocol": self.protocol.name,
            "alignment": ", ".join(self.alignments),
            "refiner": self.refiner,
            "images": len(self.scores),
            "skipped": self.rows - len(self.scores),
            "coverage": self.coverage,
            "metrics": plain(self.means),
            "per_image": [{"image": each.image, **plain(each.metrics)} for each in self.scores],
        }
        return json.dumps(result, indent=2) + "\n"
