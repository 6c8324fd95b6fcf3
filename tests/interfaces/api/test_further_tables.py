"""Tables that only some methods make travel with the result, and never outlive it."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

import gwsel

SAVED = Path(__file__).parent / "saved" / "version1"


def test_further_tables_are_saved_listed_loaded_and_removed(tmp_path):
    plain, prefix = gwsel.load(SAVED), tmp_path / "out"
    pairs = pd.DataFrame({"ID": ["007", "NA"], "Z": [1.5, 2.5]})
    pcs = plain.oof[["FID", "IID"]].assign(PC1=0.5)
    (tmp_path / "out.mine.tsv").write_text("a user's own file")
    replace(plain, tables={"pairs": pairs}, pcs=pcs).save(prefix)

    loaded = gwsel.load(prefix)
    assert loaded.summary["tables"] == ["pcs", "pairs"]
    pd.testing.assert_frame_equal(loaded.tables["pairs"], pairs)
    pd.testing.assert_frame_equal(loaded.pcs, pcs)

    plain.save(prefix)
    assert not (tmp_path / "out.pairs.tsv").exists()
    assert (tmp_path / "out.pcs.tsv").exists() and (tmp_path / "out.mine.tsv").exists()
    assert gwsel.load(prefix).tables == {} and gwsel.load(prefix).pcs is None
