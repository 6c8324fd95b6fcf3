"""The mixed test: each chromosome's variants, given what the rest of the genome predicts."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from gwsel.association.covariance import PARTS, Covariance, fit_covariance
from gwsel.association.kinship import Kinship
from gwsel.association.marginal import NullModel
from gwsel.caching import cached_property
from gwsel.cohort.model import Cohort, Trait
from gwsel.genotypes.matrix import Matrix
from gwsel.genotypes.sharing import in_turns
from gwsel.io.chromosomes import PSEUDOAUTOSOMAL, SEX_CHROMOSOMES
from gwsel.models.adjustment import Adjustment
from gwsel.models.families import family_of
from gwsel.models.fixed import FixedEffects, Predictor
from gwsel.models.problem import fit_null
from gwsel.runtime.budget import Shape
from gwsel.runtime.resources import granted, parallel

# The block of a chromosome that no score holds, that of all the `SEX_CHROMOSOMES`, and the first of all others.
NO_BLOCK, X_BLOCK, FIRST_BLOCK = range(3)
_SEXES = (1, 2)
_AT_ONCE, _HELD_GENOTYPES, _MOST_KEPT = 1 << 14, 1 << 29, 160 << 20
# With many covariates a median takes no more products than this, within these bounds on its variants.
_MOST_PRODUCTS, _FOR_A_MEDIAN = 1_000_000, (20_000, 100_000)


def _null_bytes(n_samples: int, n_covariates: int) -> int:
    return (200 + 48 * n_covariates) * n_samples


def testing_bytes(shape: Shape, threads: int = 1) -> int:
    """What `Background.test` holds: the scores, the plain model, and each thread's null model and products."""
    n, n_fixed = shape.n_samples, shape.n_covariates + shape.n_pcs
    # Only in least squares is the covariates' own basis orthonormal under the loss's curvature.
    each = _null_bytes(n, n_fixed) + 36 * n * n_fixed * (not shape.is_quantitative)
    return 400 * n + (threads + 1) * each + (300 + 48 * n_fixed) * min(shape.n_variants, threads * _AT_ONCE)


def observed_table(trait: Trait, covariates: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """The first columns of `Background.table`, which come from the user's tables. `covariates` is (n, k).

    It is a view of these arrays, so it costs a fit nothing if nobody reads it.
    """
    event = {} if trait.event is None else {"EVENT": trait.event}
    columns = {"TRAIT": trait.values, **event, "WEIGHT": weights}
    return pd.DataFrame(columns | _numbered("COVARIATE", covariates.T), copy=False)


def _numbered(name: str, rows: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_{place}": row for place, row in enumerate(rows)}


@dataclass(frozen=True, eq=False)
class Background:
    """All that is needed to test any variants of the same n samples. Chromosomes are left out in `blocks`.

    scores:     (blocks, n) what the other blocks predict. It is a covariate of the block's tests.
    covariance: of what they leave, or None among independent samples.
    taken:      below 1, the share of a score that is an offset of the tests, in place of the covariate.
    is_plain is as in `NullModel`.
    """

    trait: Trait
    weights: np.ndarray
    covariates: np.ndarray
    sex: np.ndarray
    blocks: dict[str, int]
    scores: np.ndarray
    covariance: Covariance | None = None
    is_plain: bool = False
    taken: float = 1.0

    @classmethod
    def of_covariates(cls, cohort: Cohort, is_plain: bool = True) -> "Background":
        """No background at all, which by default gives the plain test."""
        covariates, scores = cohort.covariates.to_numpy(np.float64), np.zeros((FIRST_BLOCK, len(cohort.sex)))
        arrays = cohort.weights, covariates, cohort.sex
        return cls(cohort.trait, *arrays, {"X": X_BLOCK}, scores, is_plain=is_plain)

    def altered(self, **changes: Any) -> "Background":
        """With other fields, but the same trait, weights and covariates, whose model is not fitted again."""
        other = replace(self, **changes)
        vars(other)["plain"] = self.plain
        return other

    def bare(self) -> "Background":
        """That of its covariates, for the plain test."""
        scores = np.zeros((FIRST_BLOCK, len(self.sex)))
        return self.altered(blocks={"X": X_BLOCK}, scores=scores, covariance=None, is_plain=True, taken=1.0)

    def with_blocks(self, n_blocks: int) -> "Background":
        """One that has no scores, with room for so many blocks. Their tests are all alike, but for those of X."""
        scores = np.broadcast_to(0.0, (n_blocks, len(self.sex)))
        return replace(self, scores=scores)

    def among(self, kinship: Kinship) -> "Background":
        """With the covariance that this `kinship` of its samples gives."""

        def errors_of(block: int) -> np.ndarray:
            return len(self.sex) * self._fit(block)[1].residual

        scores = self.scores * (self.taken == 1)
        return self.altered(covariance=fit_covariance(kinship, self.adjustment, scores, errors_of))

    def blocks_of(self, chromosomes: np.ndarray) -> np.ndarray:
        """The block of each chromosome, as `ChromosomeSet.names` spells them."""
        codes, names = pd.factorize(chromosomes)
        # As in plink2, the plain test of a pseudoautosomal variant has no term for sex.
        sexed = set(SEX_CHROMOSOMES).difference(PSEUDOAUTOSOMAL if self.is_plain else ())
        blocks = [self.blocks.get(name, X_BLOCK if name in sexed else NO_BLOCK) for name in names]
        return np.array(blocks, np.int64)[codes]

    @property
    def fixed(self) -> FixedEffects:
        """Those of the covariates alone."""
        return self.plain.fixed

    @property
    def adjustment(self) -> Adjustment:
        """That of the covariates alone."""
        return self.plain.adjustment

    @cached_property
    def _kept(self) -> dict[int, NullModel]:
        return {}

    def null(self, block: int) -> NullModel:
        """The model that a block's variants are tested beside.

        Loci ask for each again, so all are kept if they are small. Else the latest is, which serves a stream.
        """
        if (null := self._kept.get(block)) is None:
            size = len(self.scores) * _null_bytes(*self.covariates.shape)
            if self.covariance is not None or size > min(granted().budget.surplus // 4, _MOST_KEPT):
                self._kept.clear()
            self._kept[block] = null = self._fit_null(block)
        return null

    def _sexes(self, block: int) -> np.ndarray:
        """(n, 2) or (n, 0): a block's further covariates."""
        return self.sex[:, None] == np.array(_SEXES if block == X_BLOCK else ())

    def _fit(self, block: int) -> tuple[FixedEffects, Predictor]:
        score, is_offset = self.scores[block], self.taken < 1
        fixed = self.fixed.beside(np.column_stack([self._sexes(block), score * (not is_offset)]))
        return fixed, fit_null(fixed, self.taken * score if is_offset else None, self.plain.predictor.eta)

    @cached_property
    def plain(self) -> NullModel:
        """That of the covariates alone."""
        return NullModel.fit(FixedEffects(self.covariates, family_of(self.trait, self.weights).likelihood()))

    def _fit_null(self, block: int) -> NullModel:
        (fixed, predictor), linked = self._fit(block), None
        own = Adjustment.at(fixed, predictor, first=self.adjustment)
        if self.covariance is not None:
            linked = self.covariance.applied(own, block)
            own = replace(own, residual=linked.residual)
        # The score is independent of the block's variants, so it is no matter how the errors spread with it.
        plain = NullModel.fit(self.fixed.beside(self._sexes(block))) if block == X_BLOCK else self.plain
        scale = None if self.is_plain or fixed.family.is_quadratic else plain
        return NullModel(
            fixed, predictor, own, plain.covariates, linked, self.is_plain, scale, self.taken < 1
        )

    def test_with_plain(self, matrix: Matrix, blocks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`test`, and from the same reading the z of the plain test: of evenly spaced variants, if they are many."""
        null, z = replace(self.plain, is_plain=True), np.full(len(blocks), np.nan)
        most = int(np.clip(_MOST_PRODUCTS // null.adjustment.rank, *_FOR_A_MEDIAN))

        def beside(variants: np.ndarray) -> None:
            if len(own := variants[variants % -(-len(blocks) // most) == 0]):
                steps = null.steps(matrix.take(own))
                z[own] = steps.beta / steps.error

        tests = self.test(matrix, blocks, beside=beside)
        return tests, z[~np.isnan(z + tests[2])]

    def test(
        self,
        matrix: Matrix,
        blocks: np.ndarray,
        pieces: np.ndarray | None = None,
        beside: Callable[[np.ndarray], None] = lambda _: None,
    ) -> np.ndarray:
        """`NullModel.test` (3, p) of variants that lie in these `blocks` (p,). Every scan and every fit tests so.

        The last digits of a test depend on its company. A stream so numbers its `pieces` (p,) by their places in the
        files, which neither the threads nor a restart change. Each is then the task of one thread. Otherwise
        variants are held in memory for their few passes, and for whatever is done `beside` those.
        """
        tests, used = np.empty((3, len(blocks))), np.unique(blocks)
        at_once, threads = min(_AT_ONCE, 1 + _HELD_GENOTYPES // matrix.n_samples), granted().threads

        def test(block: int) -> None:
            null, members = self.null(block), np.flatnonzero(blocks == block)
            if pieces is None:
                for variants in np.split(members, range(at_once, len(members), at_once)):
                    if not (matrix.is_resident or granted().is_remote or granted().is_task):
                        matrix.hold(variants)
                    tests[:, variants] = null.test(matrix.take(variants))
                    beside(variants)
            else:
                parts = np.split(members, 1 + np.flatnonzero(np.diff(pieces[members])))
                tests[:, members] = np.hstack(parallel(null.test, map(matrix.take, parts)))

        # A task's passes are its own: they have one thread, and neither other traits nor a cluster share them.
        if pieces is None and matrix.is_resident and len(used) >= threads:
            parallel(test, used)
        elif pieces is None and granted().is_remote:
            # A worker owns one stretch of the genome, so chromosomes that are far apart share a sweep.
            in_turns(test, sorted(used, key=lambda block: block % -(-len(used) // threads)), threads)
        else:
            for block in used:
                test(block)
        return tests

    def covariance_summary(self) -> dict[str, Any]:
        """How the variance that the scores leave divides."""
        own = self.covariance
        shares = np.eye(len(PARTS))[0] if own is None else own.shares
        return {
            "variance_shares": dict(zip(PARTS, shares.round(4).tolist(), strict=True)),
            "correction": 1.0 if own is None else float(own.excess),
            "kinship_model": own is not None and len(own.left) > 0,
        }

    def table(self) -> pd.DataFrame:
        """One row a sample. With the `summary`, it is all that `from_table` needs."""
        observed = observed_table(self.trait, self.covariates, self.weights)
        return pd.concat([observed, self.genetic_table()], axis=1)

    def genetic_table(self, n_pcs: int = 0) -> pd.DataFrame:
        """The last columns of `table`, which only the genotypes give, with the last `n_pcs` covariates."""
        components = _numbered("PC", self.covariates.T[self.covariates.shape[1] - n_pcs :])
        return pd.DataFrame({"SEX": self.sex} | components | _numbered("SCORE", self.scores))

    def summary(self) -> dict[str, Any]:
        """What belongs to no sample, ready for JSON."""
        return {
            "trait": self.trait.name,
            "family": self.trait.family,
            "blocks": self.blocks,
            "taken": self.taken,
        }

    @classmethod
    def from_table(cls, table: pd.DataFrame, summary: dict[str, Any]) -> "Background":
        """From any of the rows of `table`, in any order. Further columns are ignored. It has no covariance."""
        covariates, scores = (
            table.filter(regex=rf"^{name}_\d+$").to_numpy(np.float64).T
            for name in ("(COVARIATE|PC)", "SCORE")
        )
        event = table.EVENT.to_numpy(np.float64) if "EVENT" in table else None
        trait = Trait(summary["trait"], summary["family"], table.TRAIT.to_numpy(np.float64), event)
        arrays = table.WEIGHT.to_numpy(np.float64), covariates.T, table.SEX.to_numpy()
        blocks = summary["blocks"]
        if any(blocks.get(name, X_BLOCK) != X_BLOCK for name in PSEUDOAUTOSOMAL):
            # In a fit of 0.2.0 the score for X holds these regions, which other files may call X.
            scores = scores * (np.arange(len(scores)) != X_BLOCK)[:, None]
        return cls(trait, *arrays, blocks, scores, taken=summary.get("taken", 1.0))
