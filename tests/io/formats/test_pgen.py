import numpy as np
import pytest

from gwsel.errors import InputError
from gwsel.io.formats import open_genotypes
from gwsel.io.formats.joined import stream
from tests.support.cohorts import copies_of, load, plink2, random_copies, write_bed, write_vcf

pytest.importorskip("pgenlib")


@pytest.mark.parametrize("threshold", [0.02, 0.3])
@pytest.mark.parametrize(("name", "value"), [("geno", 0.3), ("mind", 0.3), ("hwe", 0.3)])
def test_filters_count_the_stored_calls_as_plink2_does(tmp_path, name, value, threshold):
    rng, n, p = np.random.default_rng(0), 80, 60
    noise = rng.normal(size=(n, p)) * rng.uniform(0, 1, (n, 1)) * rng.uniform(0, 1, p) * 3 * threshold**0.75
    dosages = np.clip(random_copies(n, p, missing=0.1) + 2 * noise, 0, 2).round(3)
    cells = [" ".join(map(str, column)).replace("nan", ".") for column in dosages.T]
    vcf = write_vcf(
        tmp_path / "a.vcf",
        [f"i{i}" for i in range(n)],
        [f"1 {j + 1} v{j} G A DS {cells[j]}" for j in range(p)],
    )
    prefix = tmp_path / "a"
    plink2("--vcf", vcf, "dosage=DS", "--hard-call-threshold", threshold, "--make-pgen", "--out", prefix)
    plink2("--pfile", prefix, f"--{name}", value, "--write-snplist", "--write-samples", "--out", prefix)
    cohort = load(pfile=prefix, pheno=rng.normal(size=n), mac=0, **{name: value})
    assert cohort.variants.ID.tolist() == prefix.with_suffix(".snplist").read_text().split()
    assert cohort.samples.IID.tolist() == prefix.with_suffix(".id").read_text().split()[1:]
    assert cohort.exclusions["samples" if name == "mind" else "variants"]
    source = open_genotypes(prefix.with_suffix(".pgen"))
    streamed = [copies_of(read(np.arange(len(table)), calls=True)) for table, read in stream(source, 25)]
    np.testing.assert_array_equal(np.hstack(streamed), copies_of(source.read(np.arange(p), calls=True)))


@pytest.mark.parametrize("cell", ["GT 0/1", "DS 0.5"])
def test_provisional_flags_over_two_blocks_of_the_index(tmp_path, cell):
    guessed = np.random.default_rng(0).random(66_000) < 0.3
    head, _, columns = write_vcf(tmp_path / "a.vcf", "a", []).read_text().partition("#CHROM")
    lines = (f"1 {j + 1} . G A . . {'PR' if flag else '.'} {cell}\n" for j, flag in enumerate(guessed))
    mark = '##INFO=<ID=PR,Number=0,Type=Flag,Description="Provisional">\n#CHROM'
    (tmp_path / "a.vcf").write_text(head + mark + columns + "".join(lines).replace(" ", "\t"))
    plink2("--vcf", tmp_path / "a.vcf", "dosage=DS", "--make-pgen", "--out", tmp_path / "a")
    assert open_genotypes(tmp_path / "a.pgen").variants.REF.tolist() == np.where(guessed, "", "G").tolist()
    with (tmp_path / "a.pgen").open("ab") as file:
        file.write(b"x")
    with pytest.raises(InputError, match="1 bytes after the 66,000 variants"):
        open_genotypes(tmp_path / "a.pgen").listing()


def test_sid_tells_apart_the_samples_of_one_individual(tmp_path):
    for name, rows in {"a": ["x 1", "x 2", "y 1"], "b": ["y 1", "x 2", "x 1"]}.items():
        plink2(
            "--bfile",
            write_bed(tmp_path / "bed", random_copies(3, 2)),
            "--make-pgen",
            "--out",
            tmp_path / name,
        )
        (tmp_path / f"{name}.psam").write_text("\n".join(["#IID SID", *rows]))
    samples = open_genotypes([tmp_path / "a", tmp_path / "b"]).samples
    assert (samples.IID + samples.SID).tolist() == ["x1", "x2", "y1"]
    (tmp_path / "b.psam").write_text("#IID\nx\ny\nz\n")
    with pytest.raises(InputError, match=r"a\.psam tells samples apart by SID, but .*b\.psam has none"):
        open_genotypes([tmp_path / "a", tmp_path / "b"])
