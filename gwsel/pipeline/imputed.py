"""The variants of `scan --model`, which stream past the backgrounds of some fits, in one job or in several."""

import io
import json
import logging
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gwsel import __version__
from gwsel.association.background import testing_bytes
from gwsel.association.covariance import covariance_bytes
from gwsel.association.stream import (
    ABSENT,
    UNPLACED,
    MatchedFit,
    Reading,
    Share,
    Tester,
    most_in_a_region,
    near_signals,
    thinned,
)
from gwsel.association.table import RANKING_BYTES
from gwsel.cohort.conditions import condition_ids, read_conditions
from gwsel.cohort.load import describe_inputs
from gwsel.cohort.qc import mind_failures, rows_and_calls
from gwsel.cohort.subsets import (
    EXCLUDED,
    VariantFilter,
    dropped_table,
    listed_samples,
    log_exclusions,
    narrowed,
    nothing_left,
)
from gwsel.errors import InputError
from gwsel.genotypes.encoded import EncodedMatrix
from gwsel.genotypes.rows import Rows, with_room
from gwsel.io.chromosomes import NOT_AUTOSOMES, ChromosomeSet
from gwsel.io.formats import open_genotypes
from gwsel.io.formats.joined import files_of
from gwsel.io.genes import Genes
from gwsel.io.tables import listing
from gwsel.kernels.encoding import Encoding
from gwsel.ld.linkage import Linkage
from gwsel.loci.discoveries import GENOME_WIDE
from gwsel.loci.tested import Tested
from gwsel.pipeline.backgrounds import GivenFit, open_fits, whole_tables, with_covariance
from gwsel.pipeline.findings import PLOT_BYTES, Findings, Peak, peaks_among
from gwsel.results.files import Prefix, check_writable, locked, path_of
from gwsel.runtime.allocation import MIB
from gwsel.runtime.budget import Need, Shape, divide
from gwsel.runtime.identity import Identity, difference, fingerprint, stamp
from gwsel.runtime.options.base import flag, require
from gwsel.runtime.options.scan import ScanOptions
from gwsel.runtime.resources import grant, granted
from gwsel.runtime.run import provenance
from gwsel.runtime.state import State, finished_identity, pack_json, unpack_json

log = logging.getLogger(__name__)

# Rows are read again in pieces of at least so many, each of which takes these bytes until it is text.
_ROWS_AT_ONCE, _ROW_BYTES = 1 << 15, 1200
_PIECE_BYTES = _ROWS_AT_ONCE * _ROW_BYTES
# If the files lack more than this share of a fit's samples, the IDs or the files may be the wrong ones.
_USUAL_ABSENCE = 0.1
# A reader's own buffer of two bytes a dosage, a block as it is stored, and one that is still being let go.
_BLOCKS_HELD = 4
_LISTING, _THREAD, _ROW = 48 * MIB, 10 * MIB, 1500
# Variants that are read again are held once, and fine-mapping copies a region of them. A scan has room for so many.
_COPIES, _LEAST_REGION, _USUAL_REGION = 2, 256, 15_000


class Progress:
    """All variants before `place` have been tested. Each trait has `counts` of those, and of the `excluded` others."""

    def __init__(self, state: State, n_traits: int) -> None:
        saved, nothing = state.resume(), [dict[str, int]()] * n_traits
        self.state, self.place = state, saved["place"] if saved else 0
        self.counts, self.excluded = (
            [Counter[str](each) for each in (unpack_json(saved[name]) if saved else nothing)]
            for name in ("counts", "excluded")
        )

    def save(self) -> None:
        counts = {"counts": pack_json(self.counts), "excluded": pack_json(self.excluded)}
        self.state.commit({"place": self.place} | counts)

    def add_rows(self, trait: int, rows: pd.DataFrame, are_dosages: bool) -> None:
        """They keep all their digits, for the regions and for the corrections, and become text only at the end."""
        counts = {"n_variants": len(rows), "n_significant": int((rows.P < GENOME_WIDE).sum())}
        self.counts[trait].update(counts, n_dosages=len(rows) * are_dosages)
        self._append(f"tests-{trait}", rows)

    def add_dropped(self, trait: int, variants: pd.DataFrame, failed: dict[str, np.ndarray]) -> None:
        self.excluded[trait].update({reason: len(places) for reason, places in failed.items()})
        if any(map(len, failed.values())):
            self._append(f"dropped-{trait}", dropped_table(variants, failed))

    def _append(self, file_name: str, rows: pd.DataFrame) -> None:
        with io.BytesIO() as file:
            np.save(file, pack_json(list(rows)))
            for column in (rows.index, *(rows[name] for name in rows)):
                values = np.asarray(column.array)
                np.save(file, pack_json(values.tolist()) if values.dtype.hasobject else values)
            self.state.append(file_name, file.getvalue())

    def blocks(self, trait: int, columns: Container[str] | None, kind: str) -> Iterator[pd.DataFrame]:
        """The rows of a `kind`, "tests" or "dropped". Text takes long to decode, so a pass may take some `columns`."""
        if (path := self.state.file(f"{kind}-{trait}")).exists():
            with path.open("rb") as file:
                while file.peek(1):
                    names, places = unpack_json(np.load(file)), np.load(file)
                    arrays = {name: np.load(file) for name in names}
                    wanted = {
                        name: unpack_json(array) if array.dtype == np.uint8 else array
                        for name, array in arrays.items()
                        if columns is None or name in columns
                    }
                    yield pd.DataFrame(wanted, places, copy=False)

    def add_peaks(self, trait: int, chromosome: str, peaks: list[dict[str, Any]]) -> None:
        self.state.append(f"peaks-{trait}", pack_json([chromosome, peaks]).tobytes() + b"\n")

    def peaks(self, trait: int) -> dict[str, list[dict[str, Any]]]:
        """By chromosome, for those that are done."""
        path = self.state.file(f"peaks-{trait}")
        return dict(map(json.loads, path.read_bytes().splitlines())) if path.exists() else {}


def saved_rows(
    jobs: Iterable[Progress], trait: int, columns: Container[str] | None = None, kind: str = "tests"
) -> Iterator[pd.DataFrame]:
    """The `blocks` of some jobs, in order and in larger pieces."""
    waiting, count = [], 0
    for block in (block for job in jobs for block in job.blocks(trait, columns, kind)):
        waiting.append(block)
        if (count := count + len(block)) >= _ROWS_AT_ONCE:
            yield pd.concat(waiting)
            waiting, count = [], 0
    if waiting:
        yield pd.concat(waiting)


class _Stretches(NamedTuple):
    """The `rows` of one `trait` on one `chromosome` that are read again: a `share` of those near its signals."""

    trait: int
    chromosome: str
    rows: pd.DataFrame
    share: float


def _grant_budget(n_samples: int, fits: list[GivenFit], n_conditions: int) -> None:
    """`n_samples` are those of the files."""
    sizes = [(fit.summary["n_samples"], len(fit.summary["background"]["covariates"])) for fit in fits]
    sizes = [(n, covariates + n_conditions) for n, covariates in sizes]
    most_samples, most_covariates = map(int, np.max(sizes, axis=0))
    tables = [8 * n * fit.n_columns for fit, (n, _) in zip(fits, sizes, strict=True)]
    kept = sum(tables) + len(fits) * PLOT_BYTES
    for fit, (n, covariates) in zip(fits, sizes, strict=True):
        kept += testing_bytes(Shape(n, 0, 0, covariates, is_quantitative=fit.summary["family"] == "gaussian"))
    testing = _LISTING + granted().threads * (_THREAD + (100 + 24 * most_covariates) * n_samples)
    related = [
        (fit.summary["n_samples"], fit.summary["n_variants"])
        for fit in fits
        if fit.summary["loci"]["kinship_model"]
    ]
    # The markers of a covariance are found in a list of the fit's variants.
    fitting = max((covariance_bytes(n, p) + 512 * n + 200 * p for n, p in related), default=0)
    # A table is copied as it is read and matched.
    work = kept + max(3 * max(tables), fitting, _PIECE_BYTES + max(testing, RANKING_BYTES))
    by_variant, n = _COPIES * n_samples + _ROW, max(n_samples, most_samples)
    shape = Shape(n, 0, _USUAL_REGION * by_variant, most_covariates, n_traits=len(fits))
    grant(divide(shape, Need(work, _LEAST_REGION * by_variant, _BLOCKS_HELD * n_samples + _ROW)))


class StreamedFiles:
    """Genotype files that are decoded once for all traits, and again only around what is significant."""

    def __init__(self, genotypes: Any, options: ScanOptions, genes: Genes | None = None) -> None:
        """Read and check all but the genotypes themselves."""
        given, subsets = open_fits(options), options.subsets
        if not (source := open_genotypes(genotypes, options.genotypes)).paths:
            raise InputError("a scan with a model streams genotype files, and takes no array")
        lists, listed = VariantFilter(subsets), listed_samples(source, subsets)
        conditions = [
            name
            for name in condition_ids(options.trait)
            if not all(name in fit.summary["background"]["covariates"] for fit in given)
        ]
        _grant_budget(max(len(each.samples) for each in files_of(source)), given, len(conditions))
        species = {ChromosomeSet(fit.summary["background"]["chr_set"]) for fit in given}
        if len(species) > 1 and not source.declared:
            raise InputError("the fits of --model differ in their species' chromosomes; give --chr-set")
        self.fits = [
            MatchedFit.of(fit.name, table, fit.summary, source.samples, listed)
            for fit, table in zip(given, whole_tables(given, options.trait), strict=True)
        ]
        self.species = source.declared or species.pop()
        groups = np.zeros((len(given), len(source.samples)), bool)
        sex = source.samples.SEX.to_numpy(copy=True)
        for group, fit in zip(groups, self.fits, strict=True):
            group[fit.samples.kept], sex[fit.samples.kept] = True, fit.background.sex
        samples, piece = np.flatnonzero(groups.any(axis=0)), granted().budget.piece
        self.reading = Reading(source, self.species, samples, subsets, lists, piece, groups, sex)
        if conditions:
            values = read_conditions(conditions, self.reading.blocks(None), self.species)
            values = values.set_axis(self.reading.stored).reindex(range(len(source.samples)))
            self.fits = [fit.given(values) for fit in self.fits]
        self.is_narrowed = narrowed(genotypes, source, subsets, self.species)
        self.options, self.genes, self.traits = options, genes, [fit.name for fit in self.fits]
        self.inputs = describe_inputs(genotypes, options.genotypes, [subsets, options.stream])
        self.given, self.jobs = given, list[Progress]()
        self.check_parts(options.stream.numbers[1], "batch", options.stream.batch)

    @property
    def _autosomes(self) -> tuple[str, ...]:
        """The first fit's, in the usual order."""
        names = [name for name in self.fits[0].background.blocks if name not in ("0", *NOT_AUTOSOMES)]
        return tuple(sorted(names, key=lambda name: int(name) if name.isdecimal() else np.inf))

    def check_parts(self, parts: int, option: str, value: object) -> None:
        most = max(len(files_of(self.reading.source)), len(self._autosomes))
        require(parts <= most, option, value, f"in at most {most} parts, the files or the fit's autosomes")

    def _identity(self) -> Identity:
        """All that the results depend on. Lists and genes count by their content, and samples through the fits."""
        options, lists = self.options, self.reading.lists
        settings = vars(options.subsets) | vars(options.regions) | {"keep": None, "remove": None}
        settings |= vars(lists) | {"genes": self.genes}
        settings |= {"vcf_field": options.genotypes.vcf_field, "chr_set": self.species}
        fits = [
            fingerprint([each.background, each.samples, each.inflation, each.reach]) for each in self.fits
        ]
        return {
            "version": __version__,
            "number of parts": str(options.stream.numbers[1]),
            "genotype files": stamp(self.reading.source.paths),
            "index of the files": str(self.is_narrowed),
            "fits or their samples": fingerprint(fits),
            **{flag(name): fingerprint(value) for name, value in settings.items()},
        }

    @contextmanager
    def ready(self, out: Prefix | None) -> Iterator[bool]:
        """Do this job's part, and say if all parts are done. Theirs are kept until the results have been written."""
        assert out is not None
        (part, parts), identity = self.options.stream.numbers, self._identity()
        check_writable(out, [f"scan.checkpoint/{part}-of-{parts}"])
        folder = path_of(out, "scan.checkpoint")
        folders = [folder / f"{each + 1}-of-{parts}" for each in range(parts)]
        with locked(path_of(out, f"scan.{part}-of-{parts}.lock")):
            self._run(Progress(State(identity, folders[part - 1]), len(self.fits)), part - 1, parts)
            with locked(path_of(out, "scan.checkpoint.lock"), wait=True):
                if any(finished_identity(each) != identity for each in folders):
                    _refuse_other_parts(folder, identity, part)
                    log.info(
                        "Part %d is done. The last of the %d jobs to end writes the results", part, parts
                    )
                    yield False
                    return
                self.jobs = [Progress(State(identity, each), len(self.fits)) for each in folders]
                if damaged := [job.state.folder for job in self.jobs if not job.state.is_finished]:
                    raise OSError(f"{damaged[0]} has lost some of its rows; run that part again")
                yield True
                for job in self.jobs:
                    job.state.remove()
                with suppress(OSError):
                    folder.rmdir()

    def _run(self, progress: Progress, part: int, parts: int) -> None:
        """Finish the job `part` of `parts`, counted from 0."""
        self._settle_samples(progress.state)
        if progress.state.is_finished:
            return
        share = Share.of(self.reading.source, part, parts, self._autosomes)
        if progress.place:
            log.info("Resuming after %s variants", f"{progress.counts[0]['n_variants']:,}")
        if progress.place < share.places.stop:
            self._test(share, progress)
        progress.save()
        self._find_regions(progress)
        progress.save()
        progress.state.finish()

    def _settle_samples(self, state: State) -> None:
        """Apply --mind to the fits, log their samples, and give each the covariance of those."""
        if (most := self.options.subsets.mind) is not None:
            log.info("Counting each sample's missing calls for --mind, in a pass of its own")
            counts = state.keep("uncalled", lambda: {"counts": self.reading.uncalled()})["counts"]
            ((reason, fails),) = mind_failures(counts, most).items()
            self.fits = [fit.without(reason, fails) for fit in self.fits]
        for fit in self.fits:
            n_samples, excluded = len(fit.samples.kept), fit.samples.excluded
            log.info("Trait %s (%s): %s samples", fit.name, fit.background.trait.family, f"{n_samples:,}")
            log_exclusions("samples", excluded)
            if excluded.get(ABSENT, 0) > _USUAL_ABSENCE * fit.summary["n_samples"]:
                log.warning("the genotype files lack %s of the fit's samples", f"{excluded[ABSENT]:,}")
        self.fits = [
            replace(fit, background=with_covariance(given, fit.background, fit.ids))
            for fit, given in zip(self.fits, self.given, strict=True)
        ]

    def _test(self, share: Share, progress: Progress) -> None:
        reading = self.reading
        testers = [Tester(fit, self.reading, trait) for trait, fit in enumerate(self.fits)]
        for table, read in reading.blocks(range(max(progress.place, share.places.start), share.places.stop)):
            chosen, unlisted = reading.listed(table, share.holds(table.CHROM, self.species))
            for excluded in progress.excluded:
                excluded.update(unlisted)
            if len(chosen):
                variants = table.take(chosen)
                stored = rows_and_calls(reading.source, read, chosen, reading.subsets)
                for trait, tester in enumerate(testers):
                    rows, failed = tester.test(variants, *stored)
                    progress.add_dropped(trait, variants, failed)
                    if len(rows):
                        progress.add_rows(trait, rows, stored[0].encoding is Encoding.DOSAGES)
                del stored
            progress.place = int(table.index[-1]) + 1
            if progress.state.is_due:
                progress.save()
                count = f"{progress.counts[0]['n_variants']:,}"
                log.info("Tested %s variants, up to %s:%d", count, table.CHROM.iloc[-1], table.POS.iloc[-1])
        progress.place = share.places.stop

    def _find_regions(self, progress: Progress) -> None:
        """A chromosome's signals are found together. All that have room, of all traits, share a pass."""
        encoding = Encoding.DOSAGES if any(each["n_dosages"] for each in progress.counts) else Encoding.CALLS
        row_bytes = encoding.row_bytes(len(self.reading.stored))
        most = max(1, granted().room // (_COPIES * row_bytes + _ROW))
        for group in self._groups(progress, most):
            places = np.unique(np.concatenate([each.rows.index for each in group]))
            log.info("Reading %s variants again, for their LD with the significant ones", f"{len(places):,}")
            with with_room(most * row_bytes):
                stored = self.reading.rows_at(places)
            for each in group:
                peaks = self._peaks(each, stored.take(np.searchsorted(places, each.rows.index)), most)
                progress.add_peaks(each.trait, each.chromosome, peaks)
                if progress.state.is_due:
                    progress.save()
            del stored

    def _groups(self, progress: Progress, most: int) -> Iterator[list[_Stretches]]:
        """What is left to do, in groups of at `most` so many variants, unless one chromosome alone has more."""
        group, size = list[_Stretches](), 0
        for trait, fit in enumerate(self.fits):
            if not progress.counts[trait]["n_significant"]:
                continue
            pieces, done = partial(saved_rows, [progress], trait), progress.peaks(trait)
            for chromosome, near in near_signals(pieces, self.species, fit, GENOME_WIDE):
                if chromosome in done:
                    continue
                rows = thinned(near, most)
                if group and size + len(rows) > most:
                    yield group
                    group, size = [], 0
                group.append(_Stretches(trait, chromosome, rows, len(rows) / len(near)))
                size += len(rows)
        if group:
            yield group

    def _peaks(self, stretches: _Stretches, stored: Rows, most: int) -> list[Peak]:
        fit, rows, level = self.fits[stretches.trait], stretches.rows, self.options.regions.level
        if level and most_in_a_region(rows, fit.reach) > most:
            message = "%s: no credible sets on chromosome %s, whose strong variants need more --memory"
            log.warning(message, fit.name, stretches.chromosome)
            level = None
        samples = np.searchsorted(self.reading.stored, fit.samples.kept)
        ploidy = self.species.ploidies(rows.CHROM)
        tested = Tested(
            rows.assign(PLOIDY=ploidy),
            EncodedMatrix.of(stored, samples),
            rows.BETA.to_numpy() * ploidy / 2,
            rows.NEG_LOG10_P.to_numpy(),
            fit.background,
            fit.background.blocks_of(self.species.names(rows.CHROM)),
            Linkage(fit.reach),
            inflation=fit.inflation,
            share=stretches.share,
        )
        return peaks_among(tested, rows, level, self.species, self.genes)

    def findings(self, trait: int) -> Findings:
        """Those of all the jobs."""
        fit, counts, excluded = self.fits[trait], Counter[str](), Counter[str]()
        for job in self.jobs:
            counts.update(job.counts[trait])
            excluded.update(job.excluded[trait])
        reasons = dict(+excluded)
        if not counts["n_variants"]:
            error = nothing_left("variants", reasons)
            raise InputError(f"{fit.name}: {error}") if len(self.fits) > 1 else error
        log_exclusions("variants", reasons)
        if UNPLACED in reasons:
            known = listing([name for name in fit.background.blocks if name != "X"], 5)
            log.warning("variants are tested only if their chromosomes are named like the fit's: %s", known)
        if self.options.subsets.exclude is not None and EXCLUDED not in reasons:
            log.warning("--exclude has dropped none of the variants")
        summary = {
            "n_variants": counts["n_variants"],
            "dosages": counts["n_dosages"] > 0,
            "covariates": fit.summary["background"]["covariates"],
            "n_pcs": fit.summary["n_pcs"],
            **fit.background.covariance_summary(),
            "exclusions": {"samples": fit.samples.excluded, "variants": reasons},
            "provenance": provenance("scan", self.inputs) | {"fit": fit.summary["provenance"]},
        }
        peaks = [peak for job in self.jobs for own in job.peaks(trait).values() for peak in own]
        samples = fit.samples.dropped_of(self.reading.source.samples.replace({"FID": {"": "0"}}))
        dropped = samples, saved_rows(self.jobs, trait, kind="dropped")
        tests = partial(saved_rows, self.jobs, trait)
        return Findings(fit.background.trait, self.species, tests, peaks, summary, *dropped)


def _refuse_other_parts(folder: Path, identity: Identity, part: int) -> None:
    """A part that has ended with other inputs would never be joined with this one, and every job would wait."""
    for other in sorted(folder.iterdir()):
        if (theirs := finished_identity(other)) is not None and (what := difference(identity, theirs)):
            raise InputError(
                f"part {part} is done and kept, but cannot be joined with {other}, as they differ in the {what}; "
                "run all parts with the same inputs and flags, or remove that folder if it is from an earlier scan"
            )
