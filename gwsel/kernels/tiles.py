"""How inner loops are written as LLVM vector code, and those of the products in floats.

A tile multiplies a few rows of encoded genotypes with a few vectors while its sums stay in registers.
Each tile is described once; `isa` supplies the instructions.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gwsel.kernels.encoding import DOSAGE_MISSING, DOSAGE_UNIT, Encoding
from gwsel.kernels.isa import I8, I32, ISA, broadcast, call, constant, filled, pick

Case = TypeVar("Case", bound=int)

I64 = ir.IntType(64)
_FAST = ("contract", "reassoc", "nsz")
COPIES, MISSING_CODE = (2, 0, 1, 0), 1
# The samples that a float tile takes at a time: a word of calls.
STEP = 16


class Writer:
    """Loads and stores on the arguments of a tile; an array argument is a pointer to its first element."""

    def __init__(self, context: Any, builder: ir.IRBuilder, kinds: Any, arguments: Any) -> None:
        self.builder = builder
        self.elements = [context.get_value_type(getattr(kind, "dtype", types.int64)) for kind in kinds]
        self.arguments = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(kinds, arguments, strict=True)
        ]

    def cases(self, value: ir.Value, cases: Iterable[Case]) -> Iterator[Case]:
        """What is written in the turn of each of `cases` runs only if `value` is that one."""
        for case in cases:
            with self.builder.if_then(self.builder.icmp_signed("==", value, I64(int(case)))):
                yield case

    def pointer(self, base: ir.Value, *terms: tuple[ir.Value | int, int]) -> ir.Value:
        """`base` plus the sum of index × stride, in elements."""
        for index, stride in terms:
            base = self.builder.gep(
                base, [self.builder.mul(I64(index) if isinstance(index, int) else index, I64(stride))]
            )
        return base

    def load(self, pointer: ir.Value, kind: ir.Type) -> ir.Value:
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, value: ir.Value, pointer: ir.Value) -> None:
        self.builder.store(value, self.builder.bitcast(pointer, value.type.as_pointer()), align=1)

    def items(self, array: ir.Value, count: int) -> list[ir.Value]:
        return [self.builder.load(self.pointer(array, (index, 1))) for index in range(count)]

    def rows(self, addresses: ir.Value, count: int) -> list[ir.Value]:
        return [self.builder.inttoptr(address, I8.as_pointer()) for address in self.items(addresses, count)]

    def prefetch(self, pointer: ir.Value) -> None:
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(2), I32(1))

    def total(self, vector: ir.Value, add: Callable[[ir.Value, ir.Value], ir.Value]) -> ir.Value:
        while (half := vector.type.count // 2) > 0:
            vector = add(
                pick(self.builder, vector, range(half)), pick(self.builder, vector, range(half, 2 * half))
            )
        return self.builder.extract_element(vector, I32(0))


def tile(write: Callable[..., None]) -> Any:
    """Make `write(writer, *arguments)` a function that kernels call with arrays and integers."""

    @intrinsic
    def compiled(_, *given):  # type: ignore[no-untyped-def]
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, packed: Any) -> None:
            writer = Writer(context, builder, signature.args[0], cgutils.unpack_tuple(builder, packed[0]))
            write(writer, *writer.arguments)

        return types.void(types.StarArgTuple.from_types(given)), emit

    return compiled


def _float_decoder(
    writer: Writer, encoding: Encoding, row: ir.Value, mean: ir.Value, power: ir.Value, scale: ir.Value
) -> Callable[[ir.Value, int], ir.Value]:
    """A function from a step, and a sample in it, to a register of centred values to that `power`, times `scale`."""
    builder, lanes = writer.builder, scale.type.count
    means = broadcast(builder, mean, lanes)
    squared = builder.icmp_signed("==", power, I64(2))

    def finish(copies: ir.Value, missing: ir.Value) -> ir.Value:
        values = builder.select(missing, filled(means, 0), builder.fsub(copies, means, flags=_FAST))
        return builder.fmul(builder.select(squared, builder.fmul(values, values), values), scale, flags=_FAST)

    def dosages(step: ir.Value, first: int) -> ir.Value:
        stored = writer.load(writer.pointer(row, (step, STEP), (first, 1)), ir.VectorType(I8, lanes))
        stored = builder.zext(stored, ir.VectorType(I32, lanes))
        copies = builder.fmul(builder.sitofp(stored, means.type), filled(means, 1 / DOSAGE_UNIT), flags=_FAST)
        return finish(copies, builder.icmp_unsigned("==", stored, filled(stored, DOSAGE_MISSING)))

    if encoding is Encoding.DOSAGES:
        return dosages
    table = finish(
        constant(mean.type, COPIES * (lanes // 4)),
        constant(ir.IntType(1), [lane % 4 == MISSING_CODE for lane in range(lanes)]),
    )

    def calls(step: ir.Value, first: int) -> ir.Value:
        word = broadcast(builder, writer.load(writer.pointer(row, (step, STEP // 4)), I32), lanes)
        shifts = constant(I32, range(2 * first, 2 * (first + lanes), 2))
        return ISA.look_up(builder, table, builder.lshr(word, shifts))

    return calls


def float_tile(n_rows: int, n_vectors: int, transposed: bool) -> Any:
    """An intrinsic `(encoding, addresses, means, power, vectors, stride, first, last, block)`.

    With several rows, `addresses` goes on with as many upcoming rows, which are fetched meanwhile.
    It covers samples `first` to `last` of `vectors`, whose rows are `stride` apart. With X the tile's centred
    genotypes, it sets `block` (n_rows, n_vectors) to Xᵀ·vectors if `transposed`, else adds X·block to `vectors`.
    """
    cells = list(product(range(n_rows), range(n_vectors)))

    def write(writer: Writer, encoding: Encoding, *arguments: ir.Value) -> None:
        addresses, means, power, vectors, stride, first, last, block = arguments
        builder, centres = writer.builder, writer.items(means, n_rows)
        lanes = max(4, ISA.width // (4 if centres[0].type == ir.FloatType() else 8))
        first, last = (builder.udiv(sample, I64(STEP)) for sample in (first, last))
        zero = constant(centres[0].type, [0] * lanes)
        starts = (
            [zero] * len(cells)
            if transposed
            else [broadcast(builder, x, lanes) for x in writer.items(block, len(cells))]
        )
        scales = [filled(zero, 1)] * n_rows
        if n_vectors == 1 and not transposed:
            # A row's only coefficient goes into its table of calls, which saves a multiplication for each.
            starts, scales = scales, starts
        decoders = [
            _float_decoder(writer, encoding, row, mean, power, scale)
            for row, mean, scale in zip(writer.rows(addresses, n_rows), centres, scales, strict=True)
        ]
        held = {
            cell: cgutils.alloca_once_value(builder, start) for cell, start in zip(cells, starts, strict=True)
        }

        def multiply_add(total: ir.Value, left: ir.Value, right: ir.Value) -> ir.Value:
            return builder.fadd(total, builder.fmul(left, right, flags=("contract",)), flags=("contract",))

        def visit(step: ir.Value, sample: int) -> None:
            places = [
                writer.pointer(vectors, (stride, column), (step, STEP), (sample, 1))
                for column in range(n_vectors)
            ]
            values = [writer.load(place, zero.type) for place in places]
            for row, decode in enumerate(decoders):
                genotypes = decode(step, sample)
                for column in range(n_vectors):
                    cell = held[row, column]
                    if transposed:
                        builder.store(multiply_add(builder.load(cell), genotypes, values[column]), cell)
                    else:
                        values[column] = multiply_add(values[column], genotypes, builder.load(cell))
            if not transposed:
                for value, place in zip(values, places, strict=True):
                    writer.store(value, place)

        with cgutils.for_range(builder, last, start=first) as loop:
            if n_rows > 1:
                # One line of one upcoming row a step keeps pace with the tile's own reading.
                turn = writer.pointer(addresses, (n_rows, 1), (builder.urem(loop.index, I64(n_rows)), 1))
                (ahead,) = writer.rows(turn, 1)
                writer.prefetch(writer.pointer(ahead, (loop.index, STEP // encoding.value)))
            for sample in range(0, STEP, lanes):
                visit(loop.index, sample)
        if transposed:
            for index, cell in enumerate(held.values()):
                writer.store(
                    writer.total(builder.load(cell), builder.fadd), writer.pointer(block, (index, 1))
                )

    @tile
    def for_each_encoding(writer: Writer, encoding: ir.Value, *arguments: ir.Value) -> None:
        for case in writer.cases(encoding, Encoding):
            write(writer, case, *arguments)

    return for_each_encoding
