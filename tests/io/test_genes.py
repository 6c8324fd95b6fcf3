"""Gene files as their providers write them."""

import gzip

import pytest

from gwsel.errors import InputError
from gwsel.io.genes import read_genes

EXPECTED = [("1", 100001, 100500, "ABC"), ("X", 11, 90, "D E")]
FILES = {
    "Ensembl GFF3": (
        "##gff-version 3\n1\tGRCh38\tchromosome\t1\t9999999\t.\t.\t.\tID=chromosome:1\n###\n"
        "1\thavana\tgene\t100001\t100500\t.\t+\t.\tID=gene:G1;Name=ABC;description=a b%3B c\n"
        "1\thavana\tmRNA\t100001\t100400\t.\t+\t.\tID=transcript:T1;Parent=gene:G1;Name=ABC-201\n"
        "X\thavana\tncRNA_gene\t11\t90\t.\t-\t.\tID=gene:G2;Name=D%20E\n##FASTA\n>1\nACGT\n"
    ),
    "RefSeq GFF3": (
        "NC_1.1\tRefSeq\tregion\t1\t9999999\t.\t+\t.\tID=r1;Name=1;chromosome=1;genome=chromosome\n"
        "NC_1.1\tBest RefSeq\tgene\t100001\t100500\t.\t+\t.\tID=gene-ABC;Name=ABC\n"
        "NC_23.1\tRefSeq\tregion\t1\t9999999\t.\t+\t.\tID=r2;Name=X;chromosome=X;genome=chromosome\n"
        "NC_23.1\tRefSeq\tpseudogene\t11\t90\t.\t+\t.\tID=gene-2;Name=D%09E\n"
    ),
    "GENCODE GTF": (
        '#!genome-build x\n1\tHAVANA\tgene\t100001\t100500\t.\t+\t.\tgene_id "G1"; level 2; gene_name "ABC";\n'
        '1\tHAVANA\texon\t100001\t100100\t.\t+\t.\tgene_id "G1"; transcript_id "T1"; gene_name "ABC";\n'
        'X\tHAVANA\tgene\t11\t90\t.\t+\t.\tgene_id "D E"; note "a=b";\n'
    ),
    "GTF of exons": (
        '1\trefGene\texon\t100401\t100500\t.\t+\t.\tgene_id "ABC"; transcript_id "T1";\n'
        '1\trefGene\texon\t100001\t100100\t.\t+\t.\tgene_id "ABC"; transcript_id "T1";\n'
        'X\trefGene\texon\t11\t90\t.\t+\t.\tgene_id "D E"; transcript_id "T2";\n'
    ),
    "BED": "track name=genes\n1\t100000\t100500\tABC\n\nX\t10\t90\tD E\n",
    "BED12": "1\t100000\t100500\tABC\t0\t+\t1\t2\t0\t1\t500,\t0,\nX\t10\t90\tD E\t0\t+\t1\t2\t0\t1\t80,\t0,\n",
    "BED from R": '\ufeff"chrom"\t"start"\t"end"\t"name"\r\n"1"\t1e+05\t100500\t"ABC"\r\n"X"\t10\t90\t"D E"\r\n',
}


def genes_of(path):
    genes = read_genes(path)
    return list(zip(genes.chromosomes, genes.starts, genes.ends, genes.names, strict=True))


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_genes(tmp_path, kind):
    (tmp_path / "genes.txt").write_bytes(FILES[kind].encode())
    (tmp_path / "genes.gz").write_bytes(gzip.compress(FILES[kind].encode()))
    assert genes_of(tmp_path / "genes.txt") == genes_of(tmp_path / "genes.gz") == EXPECTED


def test_a_bed_with_spaces_and_no_names(tmp_path):
    (tmp_path / "regions.bed").write_text("chr2  0 10\nchr2 20 30 7\n")
    assert genes_of(tmp_path / "regions.bed") == [("chr2", 1, 10, "chr2:1-10"), ("chr2", 21, 30, "7")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"# nothing\n", "holds no gene"),
        (b"1\t5\t9\tA\n1\t9\t5\tB\n", "line 2: '9' to '5' is not a range of positions"),
        (b"1\t5\t9\tA\n#\n1\tNA\t5\tB\n", "line 3: 'NA' to '5' is not a range"),
        (b"1\tx\tgene\t5\t9\t.\t+\t.\tID=a\n1\tx\tgene\t5\n", "line 2: found 4 fields"),
        (b"\x6c\x1b\x01\xff\xfe", "line 1: expected GFF3 or GTF"),
    ],
)
def test_faults_name_the_file_and_line(tmp_path, content, message):
    (tmp_path / "genes.bed").write_bytes(content)
    with pytest.raises(InputError, match=f"genes.bed.*{message}"):
        read_genes(tmp_path / "genes.bed")


def test_unreadable_files(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(FILES["BED"].encode())[:-9])
    (tmp_path / "plain.gz").write_text(FILES["BED"])
    for name in ("cut.gz", "plain.gz", "absent.gtf"):
        with pytest.raises(InputError, match=name):
            read_genes(tmp_path / name)
