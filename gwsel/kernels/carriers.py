"""Products of dosages with many vectors, at the cost of only the samples that carry some of the minor allele.

Most imputed variants are rare, so most of a row is one byte. The vectors lie side by side, as in `buckets`.
"""

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from gwsel.kernels.buckets import LANES
from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT
from gwsel.kernels.isa import I8, broadcast
from gwsel.kernels.jit import kernel
from gwsel.kernels.tiles import I64, Writer, tile

# The samples that one mask of bits covers. Over a span the vectors stay in cache, and float32 sums stay short.
WORD, _SPAN = 64, 2048


@tile
def _sum_carriers(writer: Writer, address: ir.Value, usual: ir.Value, *arguments: ir.Value) -> None:
    """`(address, usual, count, factors, vectors, out)`: over `count` words of samples, `out` gets the sum of the
    values of those whose byte is not the `usual` one, each times its byte's factor."""
    (count, factors, vectors, out), builder = arguments, writer.builder
    lanes, row = ir.VectorType(ir.FloatType(), LANES), builder.inttoptr(address, I8.as_pointer())
    total, left = cgutils.alloca_once_value(builder, lanes(None)), cgutils.alloca_once(builder, I64)
    usuals = broadcast(builder, builder.trunc(usual, I8), WORD)
    with cgutils.for_range(builder, count) as word:
        codes = writer.pointer(row, (word.index, WORD))
        carriers = builder.bitcast(builder.icmp_unsigned("!=", writer.load(codes, usuals.type), usuals), I64)
        builder.store(carriers, left)
        with cgutils.for_range(builder, builder.ctpop(carriers)):
            bits = builder.load(left)
            sample = builder.cttz(bits, cgutils.true_bit)
            builder.store(builder.and_(bits, builder.sub(bits, I64(1))), left)
            code = builder.zext(builder.load(writer.pointer(codes, (sample, 1))), I64)
            factor = broadcast(builder, builder.load(writer.pointer(factors, (code, 1))), LANES)
            values = writer.load(writer.pointer(vectors, (word.index, WORD * LANES), (sample, LANES)), lanes)
            term = builder.fmul(factor, values, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
    writer.store(builder.load(total), out)


@kernel
def tdot(addresses: np.ndarray, means: np.ndarray, vectors: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(rows, LANES): centred rows times float32 `vectors` (samples in whole words, LANES), whose sums are `totals`."""
    out, part = np.empty((len(addresses), LANES)), np.empty(LANES, np.float32)
    # The copies that each byte stands for, beyond none and beyond two.
    beyond = np.empty((2, 256), np.float32)
    for code in range(256):
        beyond[0, code], beyond[1, code] = code / DOSAGE_UNIT, (code - 2 * DOSAGE_UNIT) / DOSAGE_UNIT
    for first in range(0, len(vectors), _SPAN):
        count = min(_SPAN, len(vectors) - first) // WORD
        for row in range(len(addresses)):
            side = int(means[row] > 1)
            beyond[side, DOSAGE_MISSING] = mean = means[row] - 2 * side
            _sum_carriers(
                addresses[row] + first, 2 * DOSAGE_UNIT * side, count, beyond[side], vectors[first], part
            )
            for lane in range(LANES):
                out[row, lane] = part[lane] + (out[row, lane] if first else -mean * totals[lane])
    return out
