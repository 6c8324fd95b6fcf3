"""A fit as a scoring file that the PGS Catalog's tools accept."""

import gzip
import logging
import re
from pathlib import Path

import pandas as pd

from gwsel import __version__
from gwsel.errors import InputError
from gwsel.io.chromosomes import ALL_NUMBERS_AUTOSOMES, HUMAN
from gwsel.io.weights import CITATION, NO_ALLELE

log = logging.getLogger(__name__)

# The builds that the Catalog knows, and the other names that they go by.
_BUILDS = {
    "GRCh38": r"(grch|hg|hs|b|build ?)?38|hs38dh?1?",
    "GRCh37": r"(grch|b|build ?)?37|hg19|hs37d5",
    "NCBI36": r"(ncbi|b|build ?)?36|hg18",
    "NCBI35": r"(ncbi|b|build ?)?35|hg17",
}
_CHROMOSOMES = [*map(str, range(1, 23)), "X", "Y", "MT"]
_SITE = ["rsID", "chr_name", "chr_position", "effect_allele", "other_allele", "variant_description"]


def scoring_file(
    path: Path, weights: pd.DataFrame, trait: str, family: str, genome_build: str, name: str | None
) -> bytes:
    """A fit's weights in format 2.0, gzipped if `path` ends in .gz. `name` defaults to the file's."""
    name = name or path.name.partition(".")[0]
    if not name.strip() or not genome_build.strip():
        raise InputError("a scoring file needs a name, and a genome build such as GRCh38")
    build = "NR" if genome_build.strip().upper() == "NR" else human_build(genome_build) or genome_build
    if build not in (*_BUILDS, "NR"):
        log.warning(
            "The PGS Catalog's tools do not know the build %s, though gwsel score takes the file", build
        )
    table = _catalog_columns(weights, is_human=build in _BUILDS)
    score = {
        "pgs_id": name,
        "pgs_name": name,
        "trait_reported": trait,
        "trait_mapped": "NR",
        "trait_efo": "NR",
        "genome_build": build,
        "variants_number": str(len(table)),
        "weight_type": {"binomial": "log(OR)", "cox": "log(HR)"}.get(family, "beta"),
    }
    lines = [
        "###PGS CATALOG SCORING FILE - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring"
        " for additional information",
        "#format_version=2.0",
        "##POLYGENIC SCORE (PGS) INFORMATION",
        *(f"#{key}={_header_value(value)}" for key, value in score.items()),
        "##SOURCE INFORMATION",
        "#pgp_id=NR",
        f"#citation={CITATION} {__version__}",
        table.to_csv(sep="\t", index=False, lineterminator="\n"),
    ]
    content = "\n".join(lines).encode(errors="backslashreplace")
    return gzip.compress(content, mtime=0) if path.suffix.lower() == ".gz" else content


def _header_value(text: str) -> str:
    """One line without an equals sign, since the Catalog's tools split a line at each."""
    return " ".join(text.replace(">=", "≥").replace("<=", "≤").replace("=", " is ").split())


def human_build(build: str) -> str | None:
    """The Catalog's name for it, if it has one. A patch, as in GRCh38.p14, moves no position."""
    unpatched = re.sub(r"[. _-]?p\d+$", "", build.strip().lower())
    for name, spellings in _BUILDS.items():
        if any(re.fullmatch(spellings, part.strip()) for part in unpatched.split("/")):
            return name
    return None


def _catalog_columns(weights: pd.DataFrame, is_human: bool) -> pd.DataFrame:
    if weights.empty:
        raise InputError("the model has no variants to export")
    if "TERM" in weights:
        raise InputError(
            "the model has dominance or interaction terms, which a scoring file of additive weights would lose; "
            "pass on its weights.tsv, which gwsel score applies"
        )
    chromosomes = pd.Series(
        (HUMAN if is_human else ALL_NUMBERS_AUTOSOMES).sequences(weights.CHROM), weights.index
    )
    # The Catalog has no name for a scaffold, so there the ID stands in if there is one.
    is_foreign = is_human & ~chromosomes.isin(_CHROMOSOMES) & (weights.ID != ".")
    placed = (weights.POS > 0) & (chromosomes != "0") & ~is_foreign
    for cause, lacking in (
        ("no effect allele (a model fitted on an array has none)", weights.EFFECT_ALLELE.isin(NO_ALLELE)),
        ("neither a position nor an ID", ~placed & (weights.ID == ".")),
    ):
        if lacking.any():
            raise InputError(f"cannot export the model: {lacking.sum():,} of its variants have {cause}")
    if not placed.all():
        log.warning(
            "%d variants have no position on a chromosome, and can be matched only by ID", (~placed).sum()
        )
    table = pd.DataFrame(
        {
            # The Catalog's tools refuse other IDs here, so these are written only for want of a position.
            "rsID": weights.ID.where(weights.ID.str.fullmatch(r"rs\d+") | ~placed, "."),
            "chr_name": chromosomes.where(placed),
            "chr_position": weights.POS.astype("Int64").where(placed),
            "effect_allele": _bases(weights.EFFECT_ALLELE),
            "other_allele": _bases(weights.OTHER_ALLELE),
            "effect_weight": weights.BETA,
            "allelefrequency_effect": weights.FREQ,
            "variant_description": _descriptions(weights),
        }
    )
    if (is_repeated := table.duplicated(_SITE)).any():
        log.warning(
            "%d variants were typed more than once, and their weights are added up", is_repeated.sum()
        )
        totals = table.groupby(_SITE, dropna=False).effect_weight.transform("sum")
        table = table.assign(effect_weight=totals)[~is_repeated]
    return table if table.variant_description.any() else table.drop(columns="variant_description")


def _bases(alleles: pd.Series) -> pd.Series:
    """The Catalog spells alleles in bases alone: a VCF's * is a deleted base, and any other symbol is N."""
    bases = alleles.str.upper().replace("*", "-")
    return bases.where(bases.str.fullmatch("[ACGTN-]+"), "N").mask(alleles.isin(NO_ALLELE))


def _descriptions(weights: pd.DataFrame) -> pd.Series:
    """Which allele is REF, and the alleles that `_bases` respells."""
    descriptions = pd.Series("", weights.index)
    for name in weights.columns.intersection(["EFFECT_ALLELE", "OTHER_ALLELE", "REF"]):
        alleles = weights[name]
        is_told = ~alleles.isin(NO_ALLELE) & ((name == "REF") | (_bases(alleles) != alleles.str.upper()))
        descriptions += (f" {name}=" + alleles).where(is_told, "")
    return descriptions.str.strip()
