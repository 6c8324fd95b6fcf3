"""The result of `gwsel.score`."""

from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from gwsel.results.base import Result


@dataclass(frozen=True, eq=False, repr=False)
class ScoreResult(Result):
    """The result of `gwsel.score`, as in OUT.scores.tsv, .matches.tsv, .score.json and .score.log.

    scores:  FID, IID and SCORE of each sample.
    matches: a row for each variant of the model, which says how it was matched.
    """

    _FILES: ClassVar = {
        "scores.tsv": "scores",
        "matches.tsv": "matches",
        "score.log": "log",
        "score.json": "summary",
    }
    _HEADLINE = "{n_samples} samples: {n_matched} of {n_variants} variants matched"

    scores: pd.DataFrame
    matches: pd.DataFrame
