"""Register-level matrix pieces for the CPU.

They work on 32-bit words. A word is one float32, two bfloat16, two int16 or four bytes, and its parts are multiplied
and summed by one instruction. The array that is passed as `like` says which; pairs of int16 come as int32.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from venire_kernels import processor
from venire_kernels.cpu import TILE_ROWS, WIDTH
from venire_kernels.cpu.lanes import FLOATS, WORDS, at, broadcast, call, instruction, lanes, to_bfloat16

VECTORS = 4
LANES = VECTORS * WIDTH
_INDEX, _WORD = ir.IntType(64), ir.IntType(32)
_UPPER = WORDS(-0x10000)


class _BFloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_BFloat(), 2 * WIDTH)


def _pair_sums(builder: Any, left: Any, right: Any) -> Any:
    """Twice the products of AVX2's float32 instruction."""
    half, shorts = ir.VectorType(_WORD, WIDTH // 2), ir.VectorType(ir.IntType(16), WIDTH)
    sums = []
    for first in (0, WIDTH // 2):
        picked = half(list(range(first, first + WIDTH // 2)))
        factors = (builder.bitcast(builder.shuffle_vector(words, words, picked), shorts) for words in (left, right))
        sums.append(call(builder, "llvm.x86.avx2.pmadd.wd", half, *factors))
    return builder.shuffle_vector(*sums, WORDS(list(range(WIDTH))))


def _multiply_add(builder: Any, part: Any, total: Any, left: Any, right: Any) -> Any:
    """With integers the total holds int32. With bytes, left is unsigned and right is signed."""
    if part == ir.IntType(8):
        summed = call(builder, "llvm.x86.avx512.vpdpbusd.512", WORDS, builder.bitcast(total, WORDS), left, right)
        return builder.bitcast(summed, FLOATS)
    if part == _WORD:
        return builder.bitcast(builder.add(builder.bitcast(total, WORDS), _pair_sums(builder, left, right)), FLOATS)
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

    Rows are LANES words apart, and `width` vectors of each are computed, as many at a time as the registers hold.
    `ahead` is an offset from `right` and a number of words: each k prefetches that many more from there, so that
    memory works while the products do.
    """
    words = builder.bitcast(left, _WORD.as_pointer())
    rows = dict(enumerate(builder.gep(words, [start]) for start in cgutils.unpack_tuple(builder, starts)))
    parts = _parts(len(rows), width)
    for part, (some_rows, vectors) in enumerate(parts):
        places = {(r, v): at(builder, out, _INDEX(r * LANES + v * WIDTH), FLOATS) for r in some_rows for v in vectors}
        totals = {cell: cgutils.alloca_once_value(builder, FLOATS(0)) for cell in places}
        with builder.if_then(keep):
            for cell, place in places.items():
                builder.store(builder.load(place, align=4), totals[cell])
        with cgutils.for_range(builder, depth) as loop:
            line, along = builder.gep(right, [builder.mul(loop.index, _INDEX(LANES))]), builder.mul(loop.index, stride)
            rights = {v: builder.load(at(builder, line, _INDEX(v * WIDTH), WORDS), align=4) for v in vectors}
            if ahead:
                _fetch_ahead(
                    builder, right, builder.add(builder.mul(depth, _INDEX(part)), loop.index), len(parts), *ahead
                )
            lefts = {}
            for (r, v), total in totals.items():
                if r not in lefts:
                    lefts[r] = broadcast(builder, builder.load(builder.gep(rows[r], [along])))
                builder.store(
                    _multiply_add(builder, like.type.pointee, builder.load(total), lefts[r], rights[v]), total
                )
        for cell, place in places.items():
            builder.store(builder.load(totals[cell]), place, align=4)


def _parts(rows: int, width: int) -> list[tuple[range, range]]:
    """The rows and vectors whose totals stay in registers together."""
    if processor.has_wide_registers():
        return [(range(rows), range(width))]
    each = rows if rows <= TILE_ROWS else rows // 2
    return [(range(r, r + each), range(v, v + 1)) for v in range(width) for r in range(0, rows, each)]


def _fetch_ahead(builder: Any, right: Any, turn: Any, parts: int, offset: Any, words_each: Any) -> None:
    start = builder.add(offset, builder.udiv(builder.mul(turn, words_each), _INDEX(parts)))
    for line in range(2 if parts == 1 else 1):
        _prefetch(builder, right, builder.add(start, _INDEX(line * WIDTH)))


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
