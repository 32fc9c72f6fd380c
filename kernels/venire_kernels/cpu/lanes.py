"""Sixteen float32 lanes as a numba type, so that CPU kernels are vectorised by hand, in Python.

LLVM maps a vector to one AVX-512 register, or splits it over narrower ones. An array of `uint16`
holds bfloat16, which numpy lacks. Offsets count elements from the start of a contiguous array,
and nothing is bounds-checked.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import numba
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from venire_kernels import tape
from venire_kernels.cpu import WIDTH
from venire_kernels.device import Array

LOG2_E = 1.4426950408889634
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
WORDS = ir.VectorType(ir.IntType(32), WIDTH)
HALVES = ir.VectorType(ir.IntType(16), WIDTH)
BYTES = ir.VectorType(ir.IntType(8), WIDTH)

Vector = Any
Function = TypeVar("Function", bound=Callable[..., Any])


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="lanes")


lanes = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def step(function: Function) -> Function:
    """Compiles a part of a kernel."""
    compiled = numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
    )
    return cast(Function, compiled(function))


def kernel(function: Function) -> Function:
    """Compiles a kernel whose `prange` runs on all threads, and keeps it on disk. It writes into its arguments."""
    compiled = numba.njit(parallel=True, nogil=True, cache=True, error_model="numpy")(function)
    return cast(Function, partial(tape.call, compiled))


def array(tensor: torch.Tensor) -> Array:
    """The tensor's own memory, as kernels take it."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def instruction(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes `emit(builder, *values)` callable from kernels. An array arrives as a pointer."""

    def define(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if emitted is None else emitted

        def typed(context: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        typed.__name__ = emit.__name__
        return cast(Callable[..., Any], intrinsic(typed))

    return define


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def broadcast(builder: Any, scalar: Any) -> Any:
    kind = ir.VectorType(scalar.type, WIDTH)
    first = builder.insert_element(kind(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, WORDS(0))


def at(builder: Any, data: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


def to_bfloat16(builder: Any, vector: Any) -> Any:
    """Words whose upper halves are the lanes, rounded to the nearest bfloat16."""
    return builder.add(builder.bitcast(vector, WORDS), WORDS(0x8000))


@instruction(lanes)
def load(builder: Any, data: Any, offset: Any) -> Any:
    if data.type.pointee != ir.IntType(16):
        return builder.load(at(builder, data, offset, FLOATS), align=4)
    halves = builder.load(at(builder, data, offset, HALVES), align=2)
    return builder.bitcast(builder.shl(builder.zext(halves, WORDS), WORDS(16)), FLOATS)


@instruction(types.void)
def store(builder: Any, data: Any, offset: Any, vector: Any) -> None:
    """Stores float32, bfloat16, or bytes that hold the nearest integers plus 128."""
    if data.type.pointee == ir.IntType(16):
        vector = builder.trunc(builder.lshr(to_bfloat16(builder, vector), WORDS(16)), HALVES)
    elif data.type.pointee == ir.IntType(8):
        vector = builder.trunc(builder.fptosi(builder.fadd(vector, FLOATS(128.5)), WORDS), BYTES)
    builder.store(vector, at(builder, data, offset, vector.type), align=1)


@instruction(lanes)
def splat(builder: Any, scalar: Any) -> Any:
    convert = builder.sitofp if isinstance(scalar.type, ir.IntType) else builder.fptrunc
    return broadcast(builder, convert(scalar, ir.FloatType()))


@instruction(lanes)
def maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@instruction(lanes)
def where_less(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@instruction(lanes)
def exp2(builder: Any, power: Any) -> Any:
    """2 ** power, to 3e-7. The power is clamped to ±100, so that no product is ever subnormal."""
    for test, limit in (("<", FLOATS(-100.0)), (">", FLOATS(100.0))):
        power = builder.select(builder.fcmp_ordered(test, power, limit), limit, power)
    shifter = FLOATS(12582912.0 + 127)  # adding it leaves the biased exponent in the low bits
    shifted = builder.fadd(power, shifter)
    fraction = builder.fsub(power, builder.fsub(shifted, shifter))
    series = FLOATS(1.3276472e-3)
    for term in (9.6755413e-3, 5.5507133e-2, 2.4022120e-1, 6.9314697e-1, 1.0000001):
        series = call(builder, "llvm.fmuladd.v16f32", FLOATS, series, fraction, FLOATS(term))
    return builder.fmul(series, builder.bitcast(builder.shl(builder.bitcast(shifted, WORDS), WORDS(23)), FLOATS))


@instruction(types.int64)
def claim(builder: Any, counters: Any, index: Any) -> Any:
    """The next number of a counter that threads share. Cores differ in speed, so work is taken, not dealt."""
    return builder.atomic_rmw("add", builder.gep(counters, [index]), ir.IntType(64)(1), "monotonic")


def exchange(builder: Any, vector: Any, distance: int) -> Any:
    return builder.shuffle_vector(vector, vector, WORDS([lane ^ distance for lane in range(WIDTH)]))


@instruction(types.float32)
def total(builder: Any, vector: Any) -> Any:
    for distance in (8, 4, 2, 1):
        vector = builder.fadd(vector, exchange(builder, vector, distance))
    return builder.extract_element(vector, ir.IntType(32)(0))


@instruction(types.float32)
def largest(builder: Any, vector: Any) -> Any:
    return call(builder, "llvm.vector.reduce.fmax.v16f32", ir.FloatType(), vector)


def _define_operator(python: Any, name: str) -> None:
    apply = instruction(lanes)(lambda builder, left, right: getattr(builder, name)(left, right, flags=["contract"]))

    def select(left: Any, right: Any) -> Any:
        return (lambda left, right: apply(left, right)) if left == lanes == right else None

    overload(python, strict=False)(select)


for _python, _name in (
    (operator.add, "fadd"),
    (operator.sub, "fsub"),
    (operator.mul, "fmul"),
    (operator.truediv, "fdiv"),
):
    _define_operator(_python, _name)
