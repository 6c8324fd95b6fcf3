"""A fit's background, over those of its samples that some other genotype files hold."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.background import Background
from gwsel.association.table import trait_counts
from gwsel.cohort.subsets import Survivors
from gwsel.errors import InputError
from gwsel.io.sample_ids import Ids, match_samples
from gwsel.io.sample_tables import nothing_in_common
from gwsel.io.tables import frame_table

ABSENT = "in the fit, but not in the genotype files"


@dataclass(frozen=True, eq=False)
class MatchedFit:
    """The `background` has the `samples`, which are increasing positions in the files. `summary` is the fit's."""

    background: Background
    samples: Survivors
    summary: dict[str, Any]

    @classmethod
    def of(
        cls, name: str, table: pd.DataFrame, summary: dict[str, Any], samples: pd.DataFrame, listed: Survivors
    ) -> "MatchedFit":
        """`table` is the saved background, which messages call `name`. `listed` are among the files' `samples`."""
        # Samples that only their SID tells apart are one individual, with one trait.
        table = table.drop_duplicates(["FID", "IID"])
        ids, named = Ids.of(table), frame_table(table[["IID"]], name)
        named = replace(named, lines=table.index.to_numpy() + 2, line_word="line")
        if not (is_found := (rows := match_samples(named, ids, samples)) >= 0).any():
            raise InputError(nothing_in_common(named, ids, samples))
        if n_absent := len(table) - len(np.unique(rows[is_found])):
            listed = replace(listed, excluded={ABSENT: n_absent} | listed.excluded)
        listed = listed.without({"not in the fit": ~is_found[listed.kept]})
        table = table.take(rows[listed.kept])
        # A VCF and most BGEN files give no sex.
        sex = np.where(table.SEX > 0, table.SEX, samples.SEX.to_numpy()[listed.kept])
        return cls._from_table(table.assign(SEX=sex), listed, summary)

    @classmethod
    def _from_table(cls, table: pd.DataFrame, samples: Survivors, summary: dict[str, Any]) -> "MatchedFit":
        table = table.assign(WEIGHT=table.WEIGHT / table.WEIGHT.mean())
        background = Background.from_table(table, summary["background"])
        if not np.ptp((trait := background.trait).values) or not all(trait_counts(trait).values()):
            raise InputError(
                f"{trait.name} does not vary in the {len(table):,} samples that are left of its fit"
            )
        return cls(background, samples, summary)

    @property
    def name(self) -> str:
        return self.background.trait.name

    @property
    def inflation(self) -> float:
        """What widens credible sets. It is the fit's, since a job of several sees only a part of the genome."""
        return (self.summary.get("fine_mapping") or {}).get("inflation") or max(
            1, self.summary["loci"]["inflation"] or 1
        )

    @property
    def reach(self) -> int:
        """How far the fit found LD to extend, in base pairs."""
        return self.summary["loci"]["reach"]

    def without(self, reason: str, fails: np.ndarray) -> "MatchedFit":
        """`fails` is a mask over all the files' samples."""
        own = fails[self.samples.kept]
        return self._from_table(
            self.background.table()[~own], self.samples.without({reason: own}), self.summary
        )
