"""The vector instructions of this CPU: the only part of the product kernels that differs between CPUs.

The choice follows the features that Numba compiles for, which also key its cache. So
NUMBA_CPU_NAME and NUMBA_CPU_FEATURES select another version, and a cache can be shared between CPUs.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import config
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

I8, I16, I32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)


def constant(element: ir.Type, values: Sequence[Any]) -> ir.Constant:
    return ir.Constant(ir.VectorType(element, len(values)), list(values))


def filled(like: ir.Value, value: float) -> ir.Constant:
    return constant(like.type.element, [value] * like.type.count)


def pick(builder: ir.IRBuilder, vector: ir.Value, lanes: Sequence[int]) -> ir.Value:
    return builder.shuffle_vector(vector, vector, constant(I32, lanes))


def broadcast(builder: ir.IRBuilder, value: ir.Value, count: int) -> ir.Value:
    single = builder.insert_element(constant(value.type, [0]), value, I32(0))
    return pick(builder, single, [0] * count)


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


class Generic:
    """Plain LLVM vector code, which is right on any CPU."""

    name = "generic"
    width = 16  # bytes in a register
    registers = 16
    # In integer products one allele copy of a hard call is `unit`, and a vector's entries lie within ±`digit`.
    unit, digit = 127, 127
    planes_at_once = 1  # of the four calls in a byte, how many one `multiply_add` takes
    # The rows that an integer tile takes at once for each number of vectors, and the bytes of digits to have in use.
    integer_tile: tuple[int, ...] = (2, 2, 2, 2)
    digit_bytes = 384 << 10

    def look_up(self, builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
        """`table` repeats four values; choose by the low two bits of each code."""
        low, high = (
            builder.icmp_unsigned("!=", builder.and_(codes, filled(codes, bit)), filled(codes, 0))
            for bit in (1, 2)
        )
        value = [pick(builder, table, [code] * codes.type.count) for code in range(4)]
        return builder.select(
            high, builder.select(low, value[3], value[2]), builder.select(low, value[1], value[0])
        )

    def choose(self, builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
        """For each of `codes`, that one of the 16 bytes of `table`."""
        raise NotImplementedError("plain vector code has no fast way")

    def decode_plane(self, builder: ir.IRBuilder, table: ir.Value, packed: ir.Value, plane: int) -> ir.Value:
        """The byte of `table` for call number `plane` of each packed byte."""
        return self.look_up(builder, table, builder.lshr(packed, filled(packed, 2 * plane)))

    def multiply_add(
        self, builder: ir.IRBuilder, total: ir.Value, pairs: Sequence[tuple[ir.Value, ir.Value]]
    ) -> ir.Value:
        """Add products of unsigned and signed bytes to int32 lanes; which lane takes which is free."""
        lanes, wide = total.type.count, ir.VectorType(I32, self.width)
        for unsigned, signed in pairs:
            products = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
            for start in range(0, self.width, lanes):
                total = builder.add(total, pick(builder, products, range(start, start + lanes)))
        return total


class Avx2(Generic):
    name = "avx2"
    width = 32
    # Eight products of calls, or two of dosages, must add up within an int16.
    unit, digit = 32, 63
    planes_at_once = 4
    # A tile reads a digit for each product, so they must lie in the first cache.
    integer_tile: tuple[int, ...] = (4, 2, 1, 1, 1, 1)
    digit_bytes = 24 << 10
    _permute, _shuffle = "llvm.x86.avx.vpermilvar.ps.256", "llvm.x86.avx2.pshuf.b"

    def look_up(self, builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
        if table.type.element != ir.FloatType():
            return super().look_up(builder, table, codes)
        return call(builder, self._permute, table.type, table, codes)

    def choose(self, builder: ir.IRBuilder, table: ir.Value, codes: ir.Value) -> ir.Value:
        repeated = pick(builder, table, [lane % 16 for lane in range(self.width)])
        return call(builder, self._shuffle, codes.type, repeated, codes)

    def decode_plane(self, builder: ir.IRBuilder, table: ir.Value, packed: ir.Value, plane: int) -> ir.Value:
        words = builder.bitcast(packed, ir.VectorType(I16, self.width // 2))
        nibbles = builder.bitcast(builder.lshr(words, filled(words, 4 * (plane // 2))), packed.type)
        own = pick(builder, table, [nibble >> 2 * (plane % 2) & 3 for nibble in range(16)])
        return self.choose(builder, own, builder.and_(nibbles, filled(nibbles, 15)))

    def multiply_add(
        self, builder: ir.IRBuilder, total: ir.Value, pairs: Sequence[tuple[ir.Value, ir.Value]]
    ) -> ir.Value:
        words = constant(I16, [0] * 16)
        for pair in pairs:
            words = builder.add(words, call(builder, "llvm.x86.avx2.pmadd.ub.sw", words.type, *pair))
        return builder.add(
            total, call(builder, "llvm.x86.avx2.pmadd.wd", total.type, words, filled(words, 1))
        )


class Avx512Vnni(Avx2):
    name = "avx512-vnni"
    width = 64
    registers = 32
    unit, digit = 127, 127
    planes_at_once = 1
    integer_tile, digit_bytes = (4, 4, 4, 4), Generic.digit_bytes
    _permute, _shuffle = "llvm.x86.avx512.vpermilvar.ps.512", "llvm.x86.avx512.pshuf.b.512"

    def multiply_add(
        self, builder: ir.IRBuilder, total: ir.Value, pairs: Sequence[tuple[ir.Value, ir.Value]]
    ) -> ir.Value:
        for pair in pairs:
            operands = (builder.bitcast(operand, total.type) for operand in pair)
            total = call(builder, "llvm.x86.avx512.vpdpbusd.512", total.type, total, *operands)
        return total


def _choose() -> Generic:
    chosen = vars(config)["CPU_FEATURES"]
    features = set((get_host_cpu_features() if chosen is None else chosen).split(","))
    if {"+avx512bw", "+avx512vnni"} <= features:
        return Avx512Vnni()
    return Avx2() if "+avx2" in features else Generic()


ISA = _choose()
