"""A vector of 16 numbers for kernels, with Python's operators. LLVM lowers it for any processor.

Every operation is exactly specified, so every processor gives the same bits: nothing is
reassociated, and only `fma` fuses. Comparisons give vectors of booleans, and are false for NaN.
A scalar beside a vector takes its type. Memory is reached through `pointer`s, which unlike arrays
cost no reference count and no test for a negative index.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 16
PACKS_AT_ONCE = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
"""Without that instruction, `pack` moves one lane at a time."""
Vector = Any
Pointer = Any
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.is_float = dtype, isinstance(dtype, types.Float)
        super().__init__(f"vector({dtype})")

    @property
    def llvm(self) -> ir.VectorType:
        floats = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        bits = getattr(self.dtype, "bitwidth", 1)
        return ir.VectorType(floats.get(self.dtype) or ir.IntType(bits), LANES)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


_MASK = _Vector(types.boolean)


def _spread(context: Any, builder: Any, value: Any, source: Any, target: _Vector) -> Any:
    if isinstance(source, _Vector):
        return value
    scalar = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(target.llvm(ir.Undefined), scalar, _INDEX(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _shuffle(builder: Any, one: Any, other: Any, places: Any) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(_INDEX, len(places))(list(places)))


def _call(builder: Any, name: str, *values: Any) -> Any:
    element = values[0].type.element
    kind = {"float": "f32", "double": "f64"}.get(str(element), str(element))
    signature = ir.FunctionType(values[0].type, [value.type for value in values])
    name = f"llvm.{name}.v{values[0].type.count}{kind}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _common(*operands: Any) -> Any:
    vectors = {operand for operand in operands if isinstance(operand, _Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _operator(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    @infer_global(function)
    class _Typing(AbstractTemplate):
        def generic(self, operands: Any, _: Any) -> Any:
            return (vector := _common(*operands)) and (result or vector)(*operands)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _common(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(_spread(context, builder, *pair, vector) for pair in pairs))

    is_unary = function in (abs, operator.invert, operator.neg)
    mixed = [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]
    for operands in [(_Vector,)] if is_unary else mixed:
        lower_builtin(function, *operands)(lower)


def _arithmetic(name: str, of_floats: str, of_integers: str) -> None:
    def emit(builder: Any, vector: _Vector, one: Any, other: Any) -> Any:
        is_unsigned = of_integers == "ashr" and not vector.dtype.signed
        method = of_floats if vector.is_float else "lshr" if is_unsigned else of_integers
        return getattr(builder, method)(one, other)

    _operator(getattr(operator, name), emit)
    _operator(getattr(operator, f"i{name.rstrip('_')}"), emit)


def _comparison(function: Any, symbol: str) -> None:
    def emit(builder: Any, vector: _Vector, one: Any, other: Any) -> Any:
        return (builder.fcmp_ordered if vector.is_float else builder.icmp_signed)(
            symbol, one, other
        )

    _operator(function, emit, _MASK)


for _name in ("add", "sub", "mul"):
    _arithmetic(_name, f"f{_name}", _name)
for _name, _method in {"and_": "and_", "or_": "or_", "xor": "xor", "lshift": "shl"}.items():
    _arithmetic(_name, "", _method)
_arithmetic("rshift", "", "ashr")
_arithmetic("truediv", "fdiv", "")
for _name, _symbol in {
    "lt": "<",
    "le": "<=",
    "eq": "==",
    "ne": "!=",
    "ge": ">=",
    "gt": ">",
}.items():
    _comparison(getattr(operator, _name), _symbol)
_operator(abs, lambda builder, _, value: _call(builder, "fabs", value))
_operator(operator.neg, lambda builder, _, value: builder.fneg(value))
_operator(operator.invert, lambda builder, _, value: builder.not_(value))


@intrinsic
def splat(_: Any, value: Any, dtype: Any) -> Any:
    """A vector of one value. Here and below, `dtype` is a NumPy type, a pointer or a vector."""
    vector = _Vector(dtype.dtype)
    return vector(value, dtype), lambda c, b, s, v: _spread(c, b, v[0], value, vector)


@intrinsic
def fma(_: Any, one: Any, other: Any, addend: Any) -> Any:
    """one * other + addend, rounded once."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return _call(builder, "fma", *(_spread(context, builder, *pair, vector) for pair in pairs))

    return (vector := _common(one, other, addend))(one, other, addend), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), lambda c, b, s, v: _call(b, "sqrt", v[0])


@intrinsic
def where(_: Any, mask: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], (one, other), strict=True)
        return builder.select(values[0], *(_spread(context, builder, *p, vector) for p in pairs))

    return (vector := _common(one, other))(mask, one, other), emit


@intrinsic
def cast(_: Any, vector: Any, dtype: Any) -> Any:
    """The same values in another type. Integers are signed, and booleans become 0 and 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_narrower = target.dtype.bitwidth < getattr(vector.dtype, "bitwidth", 1)
        if vector == target:
            return values[0]
        if vector == _MASK:
            method = "uitofp" if target.is_float else "zext"
        elif vector.is_float != target.is_float:
            method = "sitofp" if target.is_float else "fptosi"
        elif target.is_float:
            method = "fptrunc" if is_narrower else "fpext"
        else:
            method = "trunc" if is_narrower else "sext"
        return getattr(builder, method)(values[0], target.llvm)

    return (target := _Vector(dtype.dtype))(vector, dtype), emit


@intrinsic
def view(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another type."""
    target = _Vector(dtype.dtype)
    return target(vector, dtype), lambda c, b, s, v: b.bitcast(v[0], target.llvm)


@intrinsic
def halves(_: Any, vector: Any) -> Any:
    """The bits of 64-bit integers, as two vectors of 32-bit ones."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.bitcast(values[0], ir.VectorType(_INDEX, 2 * LANES))
        parts = [_shuffle(builder, whole, whole, range(i, i + LANES)) for i in (0, LANES)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_Vector(types.int32), 2)(vector), emit


@intrinsic
def bits_of(_: Any, mask: Any) -> Any:
    """An integer with a bit for each lane, so 0 if none is set."""
    return types.int64(mask), lambda c, b, s, v: b.zext(
        b.bitcast(v[0], ir.IntType(LANES)), ir.IntType(64)
    )


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, add = values[0], builder.fadd if vector.is_float else builder.add
        while half := value.type.count // 2:
            value = add(*(_shuffle(builder, value, value, range(i, i + half)) for i in (0, half)))
        return builder.extract_element(value, _INDEX(0))

    return vector.dtype(vector), emit


@intrinsic
def lane_numbers(_: Any) -> Any:
    """0 to 15, as int32."""
    return (vector := _Vector(types.int32))(), lambda *_: vector.llvm(list(range(LANES)))


@intrinsic
def pointer(_: Any, array: Any, start: Any) -> Any:
    """To the place `start` of a pointer, or of a contiguous array, which must outlive it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # Every vector kernel comes here. On an unaligned stack, spilling a register costs double.
        builder.function.attributes.alignstack = 64
        builder.function.attributes.add("nounwind")  # llvmlite writes no alignment on its own
        is_array = isinstance(array, types.Array)
        data = (
            context.make_array(array)(context, builder, values[0]).data if is_array else values[0]
        )
        return builder.gep(data, [values[1]])

    is_contiguous = getattr(array, "layout", "C") == "C"
    return (types.CPointer(array.dtype)(array, types.int64), emit) if is_contiguous else None


def _address(builder: Any, start: Any, offset: Any, vector: _Vector) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), vector.llvm.as_pointer())


@intrinsic
def load(_: Any, source: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(builder, values[0], values[1], vector), align=1)

    return (vector := _Vector(source.dtype))(source, types.int64), emit


@intrinsic
def store(_: Any, target: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(builder, values[0], values[1], vector), align=1)

    return (types.none(target, types.int64, vector), emit) if vector.dtype == target.dtype else None


@intrinsic
def gather(_: Any, source: Any, offsets: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        found = vector.llvm(ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            place = builder.gep(values[0], [builder.extract_element(values[1], lane)])
            found = builder.insert_element(found, builder.load(place), lane)
        return found

    return (vector := _Vector(source.dtype))(source, offsets), emit


@intrinsic
def pack(_: Any, target: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """Store the chosen lanes end to end, and return their number. It overwrites a whole vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, at, value, chosen = values
        # On floats, LLVM aborts under AVX2; and it miscompiles more than 512 bits at once.
        integers = _Vector(types.Integer.from_bitwidth(vector.dtype.bitwidth))
        value, width, count = (
            builder.bitcast(value, integers.llvm),
            512 // integers.dtype.bitwidth,
            at.type(0),
        )
        for first in range(0, LANES, width):
            part, flags = (
                _shuffle(builder, x, x, range(first, first + width)) for x in (value, chosen)
            )
            packed = _call(
                builder, "experimental.vector.compress", part, flags, part.type(ir.Undefined)
            )
            place = builder.gep(start, [builder.add(at, count)])
            builder.store(packed, builder.bitcast(place, part.type.as_pointer()), align=1)
            bits = builder.zext(builder.bitcast(flags, ir.IntType(width)), at.type)
            count = builder.add(count, builder.ctpop(bits))
        return count

    return types.int64(target, types.int64, vector, mask), emit


@intrinsic
def transpose(_: Any, source: Any, target: Any) -> Any:
    """Of 16 vectors that lie end to end. The two places may be one."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector, offsets = _Vector(source.dtype), [_INDEX(i * LANES) for i in range(LANES)]
        rows = [builder.load(_address(builder, values[0], at, vector), align=1) for at in offsets]
        half = LANES // 2
        woven = [[first + i // 2 + i % 2 * LANES for i in range(LANES)] for first in (0, half)]
        for _ in range(4):
            rows = [
                _shuffle(builder, rows[i], rows[i + half], w) for i in range(half) for w in woven
            ]
        for row, at in zip(rows, offsets, strict=True):
            builder.store(row, _address(builder, values[1], at, vector), align=1)

    return types.none(source, target), emit
