"""Counting by whole vectors. The compiler's own loops spend longer starting and finishing than
they do on the few dozen scores of a short list."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from mcflow.arrays import Floats
from mcflow.kernels.jit import kernel

WIDTH = 16


@intrinsic
def _count_in_vector(_: Any, scores: Any, start: Any, cutoff: Any, wanted: Any) -> Any:
    """How many of WIDTH scores from `start` reach the cutoff, among the bits set in `wanted`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scores, start, cutoff, wanted = arguments
        vector, index = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)
        data = context.make_array(signature.args[0])(context, builder, scores).data
        loaded = builder.load(
            builder.bitcast(builder.gep(data, [start]), vector.as_pointer()), align=8
        )
        first = builder.insert_element(vector(ir.Undefined), cutoff, index(0))
        cutoffs = builder.shuffle_vector(first, first, ir.VectorType(index, WIDTH)(None))
        bits = builder.bitcast(builder.fcmp_ordered(">=", loaded, cutoffs), ir.IntType(WIDTH))
        return builder.ctpop(builder.and_(builder.zext(bits, wanted.type), wanted))

    return types.int64(scores, types.int64, types.float64, types.int64), emit


@kernel(inline=True)
def count_between(scores: Floats, start: int, stop: int, cutoff: float) -> int:
    """How many of scores[start:stop] reach the cutoff. `scores` has WIDTH spare at its end."""
    count = 0
    while stop - start > WIDTH:
        count += _count_in_vector(scores, start, cutoff, -1)
        start += WIDTH
    return count + _count_in_vector(scores, start, cutoff, (1 << (stop - start)) - 1)
