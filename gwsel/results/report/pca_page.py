"""What `gwsel pca` found, in words."""

from typing import Any

from gwsel.results.report.text import counted


def finding(summary: dict[str, Any]) -> str:
    count = summary["n_ancestry"]
    verdicts = {None: "", 0: " None stands out as ancestry.", 1: " The first stands out as ancestry."}
    return (
        f"{counted(summary['n_pcs'], 'component')} of {counted(summary['n_samples'], 'sample')}, from "
        f"{counted(summary['n_markers'], 'unlinked variant')}."
    ) + verdicts.get(count, f" The first {count} stand out as ancestry.")
