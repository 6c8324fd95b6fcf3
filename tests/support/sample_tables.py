"""Small tables for the tests of the table readers."""

import pandas as pd


def samples_of(*names):
    """A genotype file's samples from "FID IID", or from "IID" for a format without family IDs."""
    samples = pd.DataFrame([name.rpartition(" ")[::2] for name in names], columns=["FID", "IID"])
    samples.attrs["source"] = "cohort.fam"
    return samples


def written(folder, text, name="table.txt"):
    path = folder / name
    path.write_bytes(text.encode())
    return path
