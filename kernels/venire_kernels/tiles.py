"""Register-level matrix pieces for CPU attention.

They work on 32-bit words. A word is one float32, or a pair of bfloat16 that is multiplied and
summed by one instruction. The type of the pool that is passed along says which.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from venire_kernels import processor
from venire_kernels.lanes import FLOATS, WIDTH, WORDS, at, broadcast, call, instruction, lanes, to_bfloat16

ROWS = 4
VECTORS = 4
LANES = VECTORS * WIDTH
_INDEX = ir.IntType(64)
_UPPER = WORDS(-0x10000)


class _BFloat(ir.Type):  # type: ignore[misc]
    def _to_string(self) -> str:
        return "bfloat"


_PAIRS = ir.VectorType(_BFloat(), 2 * WIDTH)


def _multiply_add(builder: Any, paired: bool, total: Any, left: Any, right: Any) -> Any:
    if paired and processor.has_bfloat16():
        operands = builder.bitcast(left, _PAIRS), builder.bitcast(right, _PAIRS)
        return call(builder, "llvm.x86.avx512bf16.dpbf16ps.512", FLOATS, total, *operands)
    halves = [lambda word: builder.shl(word, WORDS(16)), lambda word: builder.and_(word, _UPPER)]
    for part in halves if paired else [lambda word: word]:
        operands = builder.bitcast(part(left), FLOATS), builder.bitcast(part(right), FLOATS)
        total = call(builder, "llvm.fmuladd.v16f32", FLOATS, *operands, total)
    return total


@instruction(types.void)
def accumulate(builder: Any, pool: Any, out: Any, left: Any, starts: Any, stride: Any, right: Any, depth: Any) -> None:
    """out[r, :] += left[starts[r] + k * stride] * right[k, :], over ROWS rows, LANES lanes and k < depth."""
    paired = pool.type.pointee == ir.IntType(16)
    words = builder.bitcast(left, ir.IntType(32).as_pointer())
    rows = [builder.gep(words, [start]) for start in cgutils.unpack_tuple(builder, starts)]
    places = [at(builder, out, _INDEX(index * WIDTH), FLOATS) for index in range(ROWS * VECTORS)]
    totals = [cgutils.alloca_once_value(builder, builder.load(place, align=4)) for place in places]
    with cgutils.for_range(builder, depth) as loop:
        line = builder.gep(right, [builder.mul(loop.index, _INDEX(LANES))])
        vectors = [builder.load(at(builder, line, _INDEX(v * WIDTH), WORDS), align=4) for v in range(VECTORS)]
        for r, row in enumerate(rows):
            word = broadcast(builder, builder.load(builder.gep(row, [builder.mul(loop.index, stride)])))
            for total, vector in zip(totals[r * VECTORS :], vectors, strict=False):
                builder.store(_multiply_add(builder, paired, builder.load(total), word, vector), total)
    for total, place in zip(totals, places, strict=True):
        builder.store(builder.load(total), place, align=4)


@instruction(lanes)
def pair(builder: Any, low: Any, high: Any) -> Any:
    """Each lane of two vectors as one word of two bfloat16."""
    low, high = builder.lshr(to_bfloat16(builder, low), WORDS(16)), builder.and_(to_bfloat16(builder, high), _UPPER)
    return builder.bitcast(builder.or_(low, high), FLOATS)


@instruction(lanes)
def gather(builder: Any, data: Any, offset: Any, offsets: Any, index: Any) -> Any:
    """The words of `data` at `offset` plus each of offsets[index : index + WIDTH], which are int32."""
    words = builder.gep(builder.bitcast(data, ir.FloatType().as_pointer()), [offset])
    vector = FLOATS(ir.Undefined)
    for lane in range(WIDTH):
        place = builder.load(builder.gep(offsets, [builder.add(index, _INDEX(lane))]))
        vector = builder.insert_element(vector, builder.load(builder.gep(words, [place])), ir.IntType(32)(lane))
    return vector
