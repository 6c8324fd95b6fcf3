"""`gwsel demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

import gwsel

if TYPE_CHECKING:
    import pandas as pd


def demo(out: str | None, verbose: bool) -> None:
    """Simulate a small cohort, fit it, and show the true loci beside the found ones."""
    import tempfile

    print("The first run after an install compiles gwsel for this CPU; later ones take seconds.", flush=True)
    with tempfile.TemporaryDirectory(prefix="gwsel-demo-") as scratch:
        prefix = Path(scratch, "cohort") if out is None else out
        cohort = gwsel.simulate(
            prefix, samples=4000, variants=20_000, causal=12, h2=0.3, verbose=out is not None
        )
        result = gwsel.fit(**cohort.inputs, pheno_name="quant", out=out, verbose=verbose)
    print(f"\n{_comparison(cohort.truth, result.loci)}\n")
    if out is None:
        print("No file was kept. To look at the inputs and the results, run: gwsel demo --out gwsel-demo")
    else:
        print(f"The cohort and the results are in {out}.*")


def _comparison(truth: "pd.DataFrame", loci: "pd.DataFrame") -> str:
    from gwsel.cohort.simulation import WINDOW, match_loci

    # A variant near several loci is shown with a confident one.
    loci = loci.sort_values("CONFIDENT", ascending=False, kind="stable")
    found, is_true = match_loci(truth, loci)
    confident = loci.CONFIDENT.to_numpy() == 1
    lines = [f"{'Causal variant':<16}{'Effect':>7}   {'Lead of locus':<16}{'-log10 P':>9}  Confident"]
    for variant, position in zip(truth.itertuples(), found, strict=True):
        line = f"{f'{variant.CHROM}:{variant.POS}':<16}{variant.BETA:>7.3f}   "
        if position < 0:
            lines.append(line + "not found")
            continue
        locus = loci.iloc[position]
        lead, verdict = f"{locus.CHROM}:{locus.LEAD_POS}", "yes" if locus.CONFIDENT else "no"
        lines.append(line + f"{lead:<16}{locus.NEG_LOG10_P:>9.1f}  {verdict}")
    n_found, n_right = (found >= 0).sum(), (confident & is_true).sum()
    lines += [
        f"\n{n_found} of {len(truth)} causal variants have a locus within {WINDOW // 1000} kb.",
        f"Of the model's {len(loci)} loci, {confident.sum()} are confident, and {n_right} of those are true.",
    ]
    return "\n".join(lines)
