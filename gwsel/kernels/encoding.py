"""The two ways in which a variant's row of genotypes is stored."""

from enum import IntEnum

DOSAGE_UNIT = 127
DOSAGE_MISSING = 255
# Vector kernels read whole registers, so this many bytes after each row must be readable.
SLACK = 64
# How a VCF's missing allele, a haploid's absent second allele and an absent number are marked, as in htslib.
MISSING_ALLELE, ABSENT, ABSENT_NUMBER = -1, -2, 0x7F800002


class Encoding(IntEnum):
    """The value is the number of samples in a byte.

    CALLS is the .bed code, low bits first: 0 two copies of the effect allele, 1 missing, 2 one copy,
    3 none. DOSAGES is `round(DOSAGE_UNIT * copies)`, or DOSAGE_MISSING. Padding may hold anything.
    """

    CALLS = 4
    DOSAGES = 1

    def row_bytes(self, n_samples: int) -> int:
        return -(-n_samples // self.value)
