"""How two contenders differ on the same rows, and whether that is more than noise."""

from typing import Any

import numpy as np

from vqa_tf.evaluation.groups import Groups, Rows
from vqa_tf.evaluation.statistics import difference_interval, percent


def compare(first: np.ndarray, second: np.ndarray, groups: Groups) -> dict[str, Any]:
    """The first's marks minus the second's, in points: overall, and for each group that has rows."""
    gains = first - second

    def difference(rows: np.ndarray | slice) -> dict[str, Any]:
        low, high = difference_interval(gains[rows], groups.photos[rows])
        return {"points": percent(gains[rows]), "interval": (low, high), "more_than_noise": low > 0 or high < 0}

    def by_group(named: Rows) -> dict[str, Any]:
        return {name: difference(rows) for name, rows in named.items() if len(rows)}

    return difference(slice(None)) | {
        "better": int((gains > 0).sum()),
        "worse": int((gains < 0).sum()),
        "parts": by_group(groups.parts),
        "question_types": by_group(groups.question_types),
    }
