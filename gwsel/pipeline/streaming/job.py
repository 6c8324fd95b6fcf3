"""One job's work: its share of the tests, and then of the credible sets."""

import logging
from dataclasses import dataclass

import numpy as np

from gwsel.cohort.qc import mind_failures
from gwsel.cohort.subsets import log_exclusions
from gwsel.io.formats.stream import files_of
from gwsel.pipeline.streaming.budget import StreamBudget
from gwsel.pipeline.streaming.models import ABSENT, Model
from gwsel.pipeline.streaming.progress import Progress
from gwsel.pipeline.streaming.reading import Reading, Share
from gwsel.pipeline.streaming.regions import Candidates, gathered, regions_of
from gwsel.pipeline.streaming.testing import Tester
from gwsel.results.long_tables import rows_text
from gwsel.runtime.checkpoint import Checkpoint, fingerprint
from gwsel.runtime.ledger import stamp_of
from gwsel.runtime.options.base import require
from gwsel.runtime.options.loci import FineMappingOptions

log = logging.getLogger(__name__)

# If the files lack more than this share of a fit's samples, the IDs or the files may be the wrong ones.
_USUAL_ABSENCE = 0.1


@dataclass(frozen=True, eq=False)
class StreamJob:
    """All that the jobs of one scan have in common. Nothing of the genotypes has been read."""

    models: list[Model]
    reading: Reading
    budget: StreamBudget
    fine_mapping: FineMappingOptions

    @property
    def chromosomes(self) -> tuple[str, ...]:
        """The first fit's autosomes, in the usual order."""
        names = [name for name in self.models[0].background.blocks if name not in ("0", "X", "Y", "XY", "MT")]
        return tuple(sorted(names, key=lambda name: int(name) if name.isdecimal() else np.inf))

    @property
    def reaches(self) -> list[int]:
        """How far each fit found LD to extend, in base pairs."""
        return [model.summary["loci"]["reach"] for model in self.models]

    def check_parts(self, parts: int, option: str, value: object) -> None:
        most = max(len(files_of(self.reading.source)), len(self.chromosomes))
        require(parts <= most, option, value, f"in at most {most} parts, the files or the fit's autosomes")

    def key(self, settings: object) -> str:
        """All that the results depend on. Genotypes go by their files' sizes and times, as they are too many."""
        reading = self.reading
        files = [(stamp_of(path) or ())[2:] for path in reading.source.paths]
        lists = [reading.lists.extract, reading.lists.exclude]
        by_content = ("keep", "remove", "extract", "exclude")
        subsets = {name: each for name, each in vars(reading.subsets).items() if name not in by_content}
        models = [fingerprint([each.background, each.samples, each.inflation]) for each in self.models]
        return fingerprint(
            [settings, files, lists, subsets, models, self.reaches, reading.species, self.fine_mapping]
        )

    def _settle_samples(self, checkpoint: Checkpoint) -> None:
        """Apply --mind to the models, and log their samples."""
        models, most = self.models, self.reading.subsets.mind
        if most is not None:
            log.info("Counting each sample's missing calls for --mind, in a pass of its own")
            sex = self.reading.source.samples.SEX.to_numpy(copy=True)
            for model in models:
                sex[model.samples.kept] = model.background.sex
            counts = checkpoint.keep("uncalled", lambda: {"counts": self.reading.uncalled(sex)})["counts"]
            ((reason, fails),) = mind_failures(counts, most).items()
            models[:] = [model.without(reason, fails) for model in models]
        for model in models:
            n_samples, excluded = len(model.samples.kept), model.samples.excluded
            log.info("Trait %s (%s): %s samples", model.name, model.background.trait.family, f"{n_samples:,}")
            log_exclusions("samples", excluded)
            if excluded.get(ABSENT, 0) > _USUAL_ABSENCE * model.summary["n_samples"]:
                log.warning("the genotype files lack %s of the fit's samples", f"{excluded[ABSENT]:,}")

    def run(self, progress: Progress, part: int, parts: int) -> None:
        """Finish the job `part` of `parts`, counted from 0."""
        self._settle_samples(progress.checkpoint)
        if progress.checkpoint.is_finished:
            return
        testers = [Tester(model, self.reading) for model in self.models]
        share = Share.of(self.reading.source, part, parts, self.chromosomes)
        if progress.place:
            log.info("Resuming after %s variants", f"{progress.digests[0].counts['n_variants']:,}")
        if progress.place < share.places.stop:
            self._test(testers, share, progress)
        if not self.fine_mapping.no_fine_mapping:
            self._fine_map(testers, progress)
        progress.save()
        progress.checkpoint.finish()

    def _test(self, testers: list[Tester], share: Share, progress: Progress) -> None:
        reading, species = self.reading, self.reading.species
        for table, read in reading.blocks(range(max(progress.place, share.places.start), share.places.stop)):
            chosen, excluded = reading.listed(table, share.holds(table.CHROM, species))
            for digest in progress.digests:
                digest.excluded.update(excluded)
            if len(chosen):
                variants, rows = table.take(chosen), read(chosen)
                for trait, (tester, digest) in enumerate(zip(testers, progress.digests, strict=True)):
                    tests = tester.test(variants, rows)
                    digest.add(tests, species.names(tests.table.CHROM))
                    progress.append(trait, rows_text(tests.table))
                del rows, tests
            progress.place = int(table.index[-1]) + 1
            if progress.is_due:
                progress.save()
                count = f"{progress.digests[0].counts['n_variants']:,}"
                log.info("Tested %s variants, up to %s:%d", count, table.CHROM.iloc[-1], table.POS.iloc[-1])
        progress.place = share.places.stop

    def _fine_map(self, testers: list[Tester], progress: Progress) -> None:
        digests, room = dict(zip(testers, progress.digests, strict=True)), self.budget.room
        waiting = [
            Candidates(tester, region, room)
            for tester, digest in digests.items()
            for region in regions_of(digest)
            if region.places.start not in digest.sets
        ]
        if waiting:
            progress.save()
            log.info("Fine-mapping %s significant region(s)", f"{len(waiting):,}")
        for each in gathered(self.reading, waiting, room):
            sets = each.credible_sets(self.fine_mapping.credible_level)
            digests[each.tester].sets[each.region.places.start] = sets
            if progress.is_due:
                progress.save()
