"""Genotype files that stream past the background of a fit, block by block.

Here are a job's share of them, their samples, their QC and their tests, and the choice of what is read again for LD.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.background import FIRST_BLOCK, Background
from gwsel.association.table import Pieces, scan_rows, trait_counts
from gwsel.caching import cached_property
from gwsel.cohort.conditions import UNCALLED, without_spare
from gwsel.cohort.ploidy import Ploidy
from gwsel.cohort.qc import VariantControl, rows_and_calls, uncalled_counts
from gwsel.cohort.subsets import Survivors, VariantFilter, failed_first, sift
from gwsel.errors import InputError
from gwsel.genotypes.encode import copy_rows, with_remainders
from gwsel.genotypes.encoded import ImputedMatrix
from gwsel.genotypes.rows import Rows, settle
from gwsel.io.chromosomes import SEX_CHROMOSOMES, ChromosomeSet
from gwsel.io.formats.joined import PLACES_A_FILE, files_of, places_of, stream
from gwsel.io.formats.source import GenotypeSource, Reader
from gwsel.io.sample_ids import Ids, match_samples
from gwsel.io.sample_tables import nothing_in_common
from gwsel.io.tables import frame_table
from gwsel.kernels.encoding import Encoding
from gwsel.runtime.options.genotypes import SubsetOptions
from gwsel.runtime.resources import granted

ABSENT = "in the fit, but not in the genotype files"
UNPLACED = "on a chromosome that cannot be told from those of the fit"
# A stretch is as long as LD reaches. So many are read on either side of one with a significant variant.
_FLANK = 3
# A variant with a greater P has no chance of being in the credible set of a significant one.
_SUGGESTIVE = 5e-4


@dataclass(frozen=True, eq=False)
class MatchedFit:
    """The `background` has the `samples`, which are increasing positions in the files. `summary` is the fit's.

    `ids` are their FID and IID as the fit has them.
    """

    background: Background
    samples: Survivors
    summary: dict[str, Any]
    ids: pd.DataFrame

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
        if len(absent := table[["FID", "IID"]].drop(table.index[rows[is_found]])):
            listed = replace(
                listed, excluded={ABSENT: len(absent)} | listed.excluded, absent=absent.assign(REASON=ABSENT)
            )
        listed = listed.without({"not in the fit": ~is_found[listed.kept]}, by_lists=True)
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
        return cls(background, samples, summary, table[["FID", "IID"]].reset_index(drop=True))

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
            self.ids.join(self.background.table())[~own], self.samples.without({reason: own}), self.summary
        )

    def given(self, conditions: pd.DataFrame) -> "MatchedFit":
        """With more covariates, from `read_conditions` for all the files' samples. The fit may have some already."""
        fit = self.without(UNCALLED, conditions.isna().any(axis=1).to_numpy())
        own, added = fit.summary["background"], conditions.take(fit.samples.kept).reset_index(drop=True)
        terms = pd.DataFrame(fit.background.covariates, columns=own["covariates"])
        terms = without_spare(terms.join(added.drop(columns=terms.columns, errors="ignore")))
        summary = fit.summary | {"background": own | {"covariates": list(terms)}}
        return replace(fit, background=replace(fit.background, covariates=terms.to_numpy()), summary=summary)


@dataclass(frozen=True)
class Share:
    """The job `part` of `parts`, counted from 0, tests the variants at some `places`.

    With fewer files than jobs, each job passes over all places, and takes its turn of the fit's `chromosomes`.
    """

    places: range
    part: int = 0
    parts: int = 1
    chromosomes: tuple[str, ...] = ()

    @classmethod
    def of(cls, source: GenotypeSource, part: int, parts: int, chromosomes: tuple[str, ...]) -> "Share":
        if (n_files := len(files_of(source))) < parts:
            return cls(places_of(range(n_files)), part, parts, chromosomes)

        @cache
        def opening(file: int) -> str | None:
            blocks = stream(source, 1, places=places_of(range(file, file + 1)))
            return next((table.CHROM.iloc[0] for table, _ in blocks), None)

        def first_file(job: int) -> int:
            # A chromosome in many files stays with one job, which so has each of its regions whole.
            file = job * n_files // parts
            while 0 < file < n_files and len({opening(file - 1), opening(file)} - {None}) < 2:
                file += 1
            return file

        return cls(places_of(range(first_file(part), first_file(part + 1))))

    def holds(self, chromosomes: pd.Series, species: ChromosomeSet) -> np.ndarray:
        """A chromosome that the fit lacks goes to the last job."""
        count, is_last = len(self.chromosomes), self.part == self.parts - 1
        own = self.chromosomes[self.part * count // self.parts : (self.part + 1) * count // self.parts]
        return species.on(chromosomes, *own) | (is_last & ~species.on(chromosomes, *self.chromosomes))


@dataclass(frozen=True, eq=False)
class Reading:
    """All traits' `samples` are increasing positions in the `source`. Each thread tests a `piece` of variants.

    `groups` (traits, the source's samples) mark each trait's own, and `sex` is what the fits know of it.
    """

    source: GenotypeSource
    species: ChromosomeSet
    samples: np.ndarray
    subsets: SubsetOptions
    lists: VariantFilter
    piece: int
    groups: np.ndarray
    sex: np.ndarray

    @cached_property
    def stored(self) -> np.ndarray:
        """The samples of the rows. Products take as long over idle samples, so a small subset repays its copy."""
        n_samples = len(self.source.samples)
        return self.samples if 2 * len(self.samples) < n_samples else np.arange(n_samples)

    def blocks(self, places: range | None) -> Iterator[tuple[pd.DataFrame, Reader]]:
        samples = None if len(self.stored) == len(self.source.samples) else self.stored
        for table, read in stream(self.source, self.piece * granted().threads, samples, places):
            yield table, partial(self._read, table, read)

    def _read(self, table: pd.DataFrame, read: Reader, chosen: np.ndarray, calls: bool = False) -> Rows:
        with with_remainders(self._stored_groups):
            rows = read(chosen, calls)
        return self.ploidy(table[["CHROM", "POS"]].take(chosen)).of_carriers(rows)

    @cached_property
    def _stored_groups(self) -> np.ndarray:
        return self.groups.take(self.stored, axis=1)

    def ploidy(self, variants: pd.DataFrame) -> Ploidy:
        """Of the stored samples, at variants that have been read."""
        is_needed = self.species.on(variants.CHROM, "X", "Y").any()
        sex = np.where(self.sex > 0, self.sex, self.source.sex) if is_needed else self.sex
        return Ploidy.of(variants, self.species, sex, self.stored)

    def listed(self, table: pd.DataFrame, among: np.ndarray) -> tuple[np.ndarray, dict[str, int]]:
        """The positions that --extract, --exclude and --chr leave of a mask, and how many each drops."""
        failures = self.lists.failures(table, self.species)
        passing, counts = sift(among.sum(), {reason: fails[among] for reason, fails in failures.items()})
        return np.flatnonzero(among)[passing], counts

    def uncalled(self) -> np.ndarray:
        """For --mind, the `uncalled_counts` of the source's samples. It takes a whole pass."""
        counts = np.zeros((2, len(self.sex)), np.int64)
        for table, read in self.blocks(None):
            if len(chosen := self.listed(table, np.ones(len(table), bool))[0]):
                rows, calls = rows_and_calls(self.source, read, chosen, self.subsets)
                counts[:, self.stored] += uncalled_counts(rows, calls, self.ploidy(table.take(chosen)))
        return counts

    def rows_at(self, places: np.ndarray) -> Rows:
        """The variants at some increasing `places`, in one pass. Beyond the room they go to a temporary file."""

        def parts() -> Iterator[Rows]:
            for own in np.split(places, 1 + np.flatnonzero(np.diff(places // PLACES_A_FILE))):
                for table, read in self.blocks(range(own[0], own[-1] + 1)):
                    first, last = np.searchsorted(own, [table.index[0], table.index[-1] + 1])
                    if first < last:
                        yield read(own[first:last] - table.index[0])

        return settle(copy_rows(parts, (len(places), len(self.stored))))


class Tester:
    """The QC and the tests of one trait, whose `samples` are positions in the rows that are read."""

    def __init__(self, fit: MatchedFit, reading: Reading, trait: int) -> None:
        self.background, self.reading, self.trait = fit.background, reading, trait
        self.samples = np.searchsorted(reading.stored, fit.samples.kept)

    def test(
        self, variants: pd.DataFrame, rows: Rows, calls: Rows
    ) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """The `scan_rows` of a block's variants that pass QC, indexed by place, and by reason those that fail."""
        species, background = self.reading.species, self.background
        control = VariantControl(rows, calls, self.samples, self.reading.ploidy(variants), self.trait)
        (tally, failures), names = control.run(self.reading.subsets), species.names(variants.CHROM)
        passing, failed = failed_first(len(variants), {UNPLACED: self._are_unplaced(names)} | failures)
        matrix = control.matrix(tally, kept := np.flatnonzero(passing))
        if rows.encoding is Encoding.DOSAGES:
            matrix = ImputedMatrix(
                matrix.rows, matrix.samples, matrix.means, matrix.n_missing, matrix.squares
            )
        variants = variants.assign(**control.columns(tally), PLOIDY=species.ploidies(variants.CHROM)).take(
            kept
        )
        pieces = variants.index.to_numpy() // self.reading.piece
        tests = background.test(matrix, background.blocks_of(names[kept]), pieces)
        return scan_rows(variants, matrix, background.trait, tests), failed

    def _are_unplaced(self, chromosomes: np.ndarray) -> np.ndarray:
        """Which may lie on a chromosome that the fit calls otherwise. Their own effects would be in the background."""
        known = set(self.background.blocks) - {"X"}
        is_numbered = any(name.isdecimal() and name != "0" for name in known)

        def is_placed(name: str) -> bool:
            is_usual = is_numbered and (name.isdecimal() or name in (*SEX_CHROMOSOMES, "MT"))
            return len(known) < 2 or (name != "0" and (name in known or is_usual))

        codes, names = pd.factorize(chromosomes)
        return ~np.array(list(map(is_placed, names)), bool)[codes]


def near_signals(
    pieces: Pieces, species: ChromosomeSet, fit: MatchedFit, threshold: float
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each chromosome that has a P below the `threshold`, and those of its `scan_rows` that its regions may need.

    These are the tests near a significant one, and any further off that are strong enough to share its signal.
    Scaffolds of one block may be linked, so they come together, under the name of the first.
    """
    blocks = {name: block for name, block in fit.background.blocks.items() if block >= FIRST_BLOCK}
    reach = fit.reach
    firsts = {block: name for name, block in reversed(blocks.items())}

    def home(name: str) -> str:
        return firsts[blocks[name]] if name in blocks else name

    stretches, last_pieces = defaultdict[str, set[int]](set), dict[str, int]()
    for number, piece in enumerate(pieces(("CHROM", "POS", "P"))):
        last_pieces |= dict.fromkeys(map(home, species.names(piece.CHROM.unique())), number)
        significant = piece[threshold > piece.P]
        for name, stretch in set(
            zip(species.names(significant.CHROM), significant.POS // reach, strict=True)
        ):
            stretches[name].update(range(stretch - _FLANK, stretch + _FLANK + 1))
    parts: dict[str, list[pd.DataFrame]] = {home(name): [] for name in stretches}
    for number, piece in enumerate(pieces(None)):
        for name, rows in piece.groupby(species.names(piece.CHROM), sort=False):
            if home(name) in parts:
                is_near = (rows.POS // reach).isin(stretches[name]) & (rows.POS > 0) & rows.P.notna()
                parts[home(name)].append(rows[is_near | (rows.P < _SUGGESTIVE)])
        for name in [name for name in parts if last_pieces[name] == number]:
            yield name, pd.concat(parts.pop(name)).sort_index()


def thinned(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The `most` strongest, but at least all that may be in a credible set."""
    return rows[(rows.P < _SUGGESTIVE) | (rows.NEG_LOG10_P.rank(ascending=False, method="first") <= most)]


def most_in_a_region(rows: pd.DataFrame, reach: int) -> int:
    """The most variants that lie as close together as those of one region do."""
    positions = np.sort(rows.POS.to_numpy())
    ends = np.searchsorted(positions, positions + 2 * _FLANK * reach)
    return int((ends - np.arange(len(ends))).max())
