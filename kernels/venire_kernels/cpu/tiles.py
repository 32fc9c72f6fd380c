"""Register-level matrix pieces for the CPU.

They work on 32-bit words. A word is one float32, two bfloat16 or four bytes, and its parts are
multiplied and summed by one instruction. The array that is passed as `like` says which.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from venire_kernels import processor
from venire_kernels.cpu import WIDTH
from venire_kernels.cpu.lanes import FLOATS, WORDS, at, broadcast, call, instruction, lanes, to_bfloat16

VECTORS = 4
LANES = VECTORS * WIDTH
_INDEX, _WORD = ir.IntType(64), ir.IntType(32)
_UPPER = WORDS(-0x10000)


class _BFloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_BFloat(), 2 * WIDTH)


def _multiply_add(builder: Any, part: Any, total: Any, left: Any, right: Any) -> Any:
    """With bytes, left is unsigned, right is signed, and the total holds int32."""
    if part == ir.IntType(8):
        summed = call(builder, "llvm.x86.avx512.vpdpbusd.512", WORDS, builder.bitcast(total, WORDS), left, right)
        return builder.bitcast(summed, FLOATS)
    paired = part == ir.IntType(16)
    if paired and processor.has_bfloat16():
        operands = builder.bitcast(left, _PAIRS), builder.bitcast(right, _PAIRS)
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, *operands)
    parts = [[builder.shl(word, WORDS(16)), builder.and_(word, _UPPER)] if paired else [word] for word in (left, right)]
    for factors in zip(*parts, strict=True):
        total = call(builder, "llvm.fmuladd.v16f32", FLOATS, *(builder.bitcast(x, FLOATS) for x in factors), total)
    return total


def _accumulate(
    width: int, builder: Any, like: Any, out: Any, keep: Any, left: Any, starts: Any, stride: Any, right: Any,
    depth: Any, *ahead: Any,
) -> None:  # fmt: skip
    """out[r, :] = keep * out[r, :] + the sum over k < depth of left[starts[r] + k * stride] * right[k, :].

    Rows are LANES words apart, and `width` vectors of each are computed. `starts` is a tuple of so few
    rows that their totals fit the registers. `ahead` is an offset from `right` and a number of words:
    each k prefetches that many more from there, so that memory works while the products do.
    """
    words = builder.bitcast(left, _WORD.as_pointer())
    rows = [builder.gep(words, [start]) for start in cgutils.unpack_tuple(builder, starts)]
    places = [at(builder, out, _INDEX(r * LANES + v * WIDTH), FLOATS) for r in range(len(rows)) for v in range(width)]
    totals = [cgutils.alloca_once_value(builder, FLOATS(0)) for _ in places]
    with builder.if_then(keep):
        for total, place in zip(totals, places, strict=True):
            builder.store(builder.load(place, align=4), total)
    with cgutils.for_range(builder, depth) as loop:
        line = builder.gep(right, [builder.mul(loop.index, _INDEX(LANES))])
        vectors = [builder.load(at(builder, line, _INDEX(v * WIDTH), WORDS), align=4) for v in range(width)]
        if ahead:
            offset, words_each = ahead
            start = builder.add(offset, builder.mul(loop.index, words_each))
            for word in (start, builder.add(start, _INDEX(WIDTH))):
                _prefetch(builder, right, word)
        for r, row in enumerate(rows):
            word = broadcast(builder, builder.load(builder.gep(row, [builder.mul(loop.index, stride)])))
            for total, vector in zip(totals[r * width :], vectors, strict=False):
                builder.store(_multiply_add(builder, like.type.pointee, builder.load(total), word, vector), total)
    for total, place in zip(totals, places, strict=True):
        builder.store(builder.load(total), place, align=4)


@instruction(types.void)
def accumulate(*arguments: Any) -> None:
    _accumulate(VECTORS, *arguments)


@instruction(types.void)
def accumulate_narrow(*arguments: Any) -> None:
    _accumulate(1, *arguments)


@instruction(lanes)
def from_integers(builder: Any, vector: Any) -> Any:
    return builder.sitofp(builder.bitcast(vector, WORDS), FLOATS)


def _prefetch(builder: Any, data: Any, offset: Any) -> None:
    """Asks for a line of memory to be brought into the second-level cache. Any address is safe."""
    address = at(builder, data, offset, ir.IntType(8))
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _WORD(0), _WORD(2), _WORD(1))


prefetch = instruction(types.void)(_prefetch)


@instruction(lanes)
def pair(builder: Any, low: Any, high: Any) -> Any:
    """Each lane of two vectors as one word of two bfloat16."""
    if processor.has_bfloat16():
        halves = call(builder, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", _PAIRS, high, low)
        order = ir.VectorType(_WORD, 2 * WIDTH)([lane // 2 + lane % 2 * WIDTH for lane in range(2 * WIDTH)])
        return builder.bitcast(builder.shuffle_vector(halves, halves, order), FLOATS)
    low, high = builder.lshr(to_bfloat16(builder, low), WORDS(16)), builder.and_(to_bfloat16(builder, high), _UPPER)
    return builder.bitcast(builder.or_(low, high), FLOATS)


@instruction(types.void)
def transpose(builder: Any, out: Any, offset: Any, data: Any, start: Any, rows: Any) -> None:
    """Turns a square of words: row r, at data[start + rows[r]], becomes column r of out, whose rows have LANES."""
    words = builder.gep(builder.bitcast(data, _WORD.as_pointer()), [start])
    offsets = [builder.load(builder.gep(rows, [_INDEX(row)])) for row in range(WIDTH)]
    square = [builder.load(at(builder, words, row, WORDS), align=4) for row in offsets]
    zips = [WORDS([half + lane // 2 + lane % 2 * WIDTH for lane in range(WIDTH)]) for half in (0, WIDTH // 2)]
    for _ in range(4):
        square = [builder.shuffle_vector(square[r], square[r + 8], order) for r in range(8) for order in zips]
    for row, vector in enumerate(square):
        builder.store(vector, at(builder, out, builder.add(offset, _INDEX(row * LANES)), WORDS), align=4)
