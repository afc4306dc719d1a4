"""How closely an export answers as its source model does."""

from dataclasses import dataclass

import numpy as np

LEAST_AGREEMENT = 99.0
LEAST_FEATURE_AGREEMENT = 99.9
MOST_ACCURACY_CHANGE = 0.3
MOST_MEAN_SCORE_ERROR = 0.02
NEAR_TIE, NEAR_TIE_FROM_FEATURES = 0.05, 0.001


def agreement(source: np.ndarray, exported: np.ndarray, tie: float = 0) -> float:
    """Percent of rows where the export's answer is the source's, or one that the source scores within `tie`."""
    chosen = np.take_along_axis(source, exported.argmax(axis=1)[:, None], axis=1)[:, 0]
    return round(100 * float(np.mean(source.max(axis=1) - chosen <= tie)), 2)


@dataclass(frozen=True)
class Verification:
    export: str
    format: str
    precision: dict[str, str]
    cases: int
    generated: bool
    """The cases were made from a seed, for want of real ones."""
    agreement: float
    agreement_but_for_ties: float
    agreement_from_features: float | None
    mean_score_error: float
    """Of each row's largest error."""
    max_score_error: float
    source_accuracy: float | None
    accuracy: float | None
    megabytes: float
    latency_ms: float
    """From a photo's file to one answer."""
    passed: bool

    @property
    def keeps_the_answers(self) -> bool:
        """Stricter than `passed`: even near ties must mostly fall the same way."""
        change = abs((self.accuracy or 0) - (self.source_accuracy or 0))
        return self.passed and self.agreement >= LEAST_AGREEMENT and change <= MOST_ACCURACY_CHANGE + 1e-9

    def __str__(self) -> str:
        precision = ", ".join(f"{part} {value}" for part, value in self.precision.items())
        kind = f"{self.format} ({precision})" if precision else self.format
        lines = [
            f"{self.export}: {kind} {'verified' if self.passed else 'FAILED'}"
            f" on {self.cases:,} {'generated cases' if self.generated else 'questions'}",
            f"  same answer    {self.agreement:.2f}% ({self.agreement_but_for_ties:.2f}% but for near ties)",
            f"  score error    {self.mean_score_error:.4f} on average, {self.max_score_error:.4f} at most",
        ]
        if self.agreement_from_features is not None:
            lines.append(f"  from features  {self.agreement_from_features:.2f}% the same")
        if self.accuracy is not None:
            lines.append(f"  accuracy       {self.accuracy:.2f}; the source model has {self.source_accuracy:.2f}")
        return "\n".join(
            [*lines, f"  size           {self.megabytes:.1f} MB", f"  latency        {self.latency_ms:.1f} ms"]
        )
