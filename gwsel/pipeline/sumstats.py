"""`gwsel.sumstats`: a scan as the GWAS Catalog takes it."""

import gzip
import hashlib
import logging
import os
import re
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gwsel.cohort.subsets import log_exclusions, nothing_left, sift
from gwsel.errors import InputError
from gwsel.io.gwas_ssf import AUTOSOMES, ssf_rows, unfit_rows, yaml_text
from gwsel.io.pgs_catalog import human_build
from gwsel.results.files import Prefix, path_of, write_files
from gwsel.results.scan import SavedScan, ScanResult
from gwsel.results.tsv import FEW_DIGITS, table_text
from gwsel.runtime.ledger import will_read
from gwsel.runtime.options.genotypes import as_list
from gwsel.runtime.options.registry import FAMILIES
from gwsel.runtime.options.sumstats import StudyOptions, SumstatsOptions
from gwsel.runtime.resources import parallel
from gwsel.runtime.run import running

log = logging.getLogger(__name__)

_LEAST_ROWS = 100_000


class _Conversion:
    """The bytes of the file, and what its metadata says of them once they have all been taken."""

    def __init__(self, summary: dict[str, Any], is_zipped: bool) -> None:
        self.summary, self.is_zipped = summary, is_zipped
        self.digest, self.excluded = hashlib.md5(usedforsecurity=False), Counter[str]()
        self.chromosomes, self.n_rows, self.is_sorted, self.last = set[int](), 0, True, 0

    def data(self, pieces: Iterator[pd.DataFrame]) -> Iterator[bytes]:
        for piece in pieces:
            passing, excluded = sift(len(piece), unfit_rows(piece))
            self.excluded.update(excluded)
            if not passing.any():
                continue
            rows = ssf_rows(piece[passing], FAMILIES[self.summary["family"]].kind, self.summary["dosages"])
            parts = list(table_text(rows, FEW_DIGITS))[bool(self.n_rows) :]
            self._note(rows)
            # A gzip file may be several, end to end, which lets all threads compress.
            for part in (
                parallel(partial(gzip.compress, compresslevel=4, mtime=0), parts) if self.is_zipped else parts
            ):
                self.digest.update(part)
                yield part
        if not self.n_rows:
            raise nothing_left("variants", dict(+self.excluded))

    def _note(self, rows: pd.DataFrame) -> None:
        places = rows.chromosome.to_numpy() << 40 | rows.base_pair_location.to_numpy()
        self.is_sorted &= bool((np.diff(places, prepend=self.last) >= 0).all())
        self.last, self.n_rows = places[-1], self.n_rows + len(rows)
        self.chromosomes.update(rows.chromosome.unique().tolist())

    def metadata(self, name: str, study: StudyOptions, build: str) -> Iterator[str]:
        summary = self.summary
        samples = {"sample_ancestry_category": as_list(study.ancestry), "sample_size": summary["n_samples"]}
        if "n_cases" in summary:
            counts = {"case_count": summary["n_cases"], "control_count": summary["n_controls"]}
            samples |= {"case_control_study": True} | counts
        yield yaml_text(
            {
                "date_metadata_last_modified": datetime.now(UTC).date(),
                "trait_description": [study.trait or summary["trait"]],
                "genome_assembly": build,
                "coordinate_system": "1-based",
                "genotyping_technology": as_list(study.technology),
                "samples": [samples],
                "data_file_name": name,
                "file_type": "GWAS-SSF v1.0",
                "data_file_md5sum": self.digest.hexdigest(),
                "analysis_software": f"gwsel {summary['provenance']['version']}, {summary['test']} test",
                "adjusted_covariates": summary["covariates"],
                "is_harmonised": False,
                "is_sorted": self.is_sorted,
            }
        )


def sumstats(scan: ScanResult | Prefix, out: Prefix, options: SumstatsOptions, verbose: bool) -> None:
    name = re.fullmatch(r"(?s)(.*[^/])\.(tsv(\.gz)?)", os.fspath(out))
    if name is None:
        raise InputError(f"--out must be a name that ends in .tsv or .tsv.gz, not {os.fspath(out)!r}")
    with running(verbose, options):
        if isinstance(scan, ScanResult):
            summary, pieces = scan.summary, scan.pieces()
        else:
            will_read(path_of(scan, suffix) for suffix in ("scan.tsv", "scan.summary.json"))
            summary = (saved := SavedScan(scan)).summary
            if "dosages" not in summary:
                raise InputError(
                    f"the scan {scan} is from an earlier gwsel, and counts no samples; run it again"
                )
            pieces = iter(saved)
        build, conversion = _build(options.study.genome_build, summary), _Conversion(summary, bool(name[3]))
        metadata = conversion.metadata(Path(out).name, options.study, build)
        write_files(name[1], {name[2]: conversion.data(pieces), f"{name[2]}-meta.yaml": metadata})
        log_exclusions("variants", dict(+conversion.excluded))
        log.info("Wrote %s variants to %s, and %s-meta.yaml", f"{conversion.n_rows:,}", out, out)
        is_whole = conversion.chromosomes == {23} or conversion.chromosomes.issuperset(AUTOSOMES)
        if conversion.n_rows < _LEAST_ROWS or not is_whole:
            log.warning(
                "the GWAS Catalog asks for at least %s variants, on all 22 autosomes", f"{_LEAST_ROWS:,}"
            )


def _build(given: str | None, summary: dict[str, Any]) -> str:
    spellings = [each for each in (given, summary.get("genome_build")) if each]
    if not spellings:
        raise InputError("give the build of the scan's positions with --genome-build, such as GRCh38")
    build = human_build(spellings[0])
    if build is None:
        raise InputError(f"GWAS-SSF is for humans, so it needs a build such as GRCh38, not {spellings[0]!r}")
    if human_build(spellings[-1]) != build:
        raise InputError(f"--genome-build is {given}, but the scan was given {spellings[-1]}")
    return build
