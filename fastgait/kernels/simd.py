"""A register of float32 lanes as a Numba value with ordinary operators.

Numba's loop vectoriser gives up on stencils whose arrays might overlap. With this type a kernel is
vectorised by construction: 16 lanes with AVX-512, and 8 elsewhere (one AVX2 register, or two of NEON's).
Results must not depend on which. Loads and stores index an array's flat memory and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = getattr(config, "CPU_FEATURES", None)
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
LANES = 16 if "+avx512f" in _FEATURES else 8
if LANES == 16:
    HAS_PAIR_PRODUCTS = "+avx512bw" in _FEATURES
else:
    # Numba can turn AVX off, and a CPU that is named implies its features.
    _IS_HASWELL = getattr(config, "CPU_NAME", None) == "haswell" and not _FEATURES
    HAS_PAIR_PRODUCTS = _IS_HASWELL or ("+avx2" in _FEATURES and bool(getattr(config, "ENABLE_AVX", True)))
PICKED = 8  # the items that `store_picked` writes, on every CPU
COMPARED = 256  # the bytes that `byte_differences` reads
Vector = Any  # exists inside compiled code only

_I1, _I8, _I32, _I64, _BITS = (ir.IntType(bits) for bits in (1, 8, 32, 64, LANES))
_FLOATS, _INTS, _FLAGS = (ir.VectorType(element, LANES) for element in (ir.FloatType(), _I32, _I1))


class _VectorType(types.Type):
    def __init__(self, name: str, llvm: Any) -> None:
        self.llvm = llvm
        super().__init__(name)

    def __reduce__(self) -> str:
        return f"_{self.name}"


_floats, _flags = _VectorType("floats", _FLOATS), _VectorType("flags", _FLAGS)
_ints = _VectorType("ints", _INTS)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, numba_type.llvm)


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    picks = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_I32, len(picks)), picks))


def _repeat(builder: Any, value: Any, count: int = LANES) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, count)(ir.Undefined), value, _I32(0))
    return _shuffle(builder, single, single, [0] * count)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors, with plain numbers repeated over the lanes."""
    return [
        value
        if isinstance(kind, _VectorType)
        else _repeat(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _lanewise(function: Any, arity: int, result: Any, emit: Callable[..., Any]) -> None:
    """Teach Numba `function` for any mix of vectors and numbers that holds a vector."""

    def infer(*kinds: Any) -> Any:
        return result if any(isinstance(kind, _VectorType) for kind in kinds) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_operands(context, builder, signature, values))

    typers = {1: lambda a: infer(a), 2: lambda a, b: infer(a, b)}
    type_callable(function)(lambda context: typers[arity])
    mixes = [(_VectorType, types.Number), (types.Number, _VectorType)] if arity == 2 else []
    for kinds in [(_VectorType,) * arity, *mixes]:
        lower_builtin(function, *kinds)(lower)


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _math(name: str) -> Callable[..., Any]:
    return lambda builder, a: _call(builder, f"llvm.{name}.v{LANES}f32", _FLOATS, a)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), 2, _floats, _arithmetic(_instruction))
    _lanewise(getattr(operator, f"i{_name}"), 2, _floats, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _lanewise(getattr(operator, _name), 2, _flags, _comparison(_sign))
_lanewise(operator.and_, 2, _flags, lambda builder, a, b: builder.and_(a, b))
_lanewise(operator.or_, 2, _flags, lambda builder, a, b: builder.or_(a, b))
_lanewise(operator.invert, 1, _flags, lambda builder, a: builder.not_(a))
_lanewise(abs, 1, _floats, _math("fabs"))


def _on_vectors(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, called, values: emit(
        builder, *_operands(context, builder, called, values)
    )


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    """`value` in every lane."""
    return _on_vectors(_floats(value), lambda builder, vector: vector)


@intrinsic
def ramp(typing: Any) -> Any:
    """Each lane's number, from 0."""
    return _on_vectors(_floats(), lambda builder: _FLOATS([float(lane) for lane in range(LANES)]))


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    return _on_vectors(_floats(vector), _math("sqrt"))


@intrinsic
def floor(typing: Any, vector: Any) -> Any:
    return _on_vectors(_floats(vector), _math("floor"))


@intrinsic
def where(typing: Any, flags: Any, yes: Any, no: Any) -> Any:
    return _on_vectors(_floats(flags, yes, no), lambda builder, *values: builder.select(*values))


def _pick(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _on_vectors(_floats(a, b), _pick(">"))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _on_vectors(_floats(a, b), _pick("<"))


def _fold(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for distance in (8, 4, 2, 1)[16 // LANES - 1 :]:
            swapped = _shuffle(builder, vector, vector, (lane ^ distance for lane in range(LANES)))
            vector = combine(builder, vector, swapped)
        return builder.extract_element(vector, _I32(0))

    return emit


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    return _on_vectors(types.float32(vector), _fold(_pick(">")))


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    return _on_vectors(types.float32(vector), _fold(_arithmetic("fadd")))


@intrinsic
def split_exponent(typing: Any, vector: Any) -> Any:
    """(m, e) with vector = m * 2**e and m in [1, 2), for positive lanes."""

    def emit(builder: Any, value: Any) -> Any:
        bits = builder.bitcast(value, _INTS)
        mantissa = builder.or_(builder.and_(bits, _INTS([0x7FFFFF] * LANES)), _INTS([127 << 23] * LANES))
        exponent = builder.sub(builder.lshr(bits, _INTS([23] * LANES)), _INTS([127] * LANES))
        parts = builder.bitcast(mantissa, _FLOATS), builder.sitofp(exponent, _FLOATS)
        return cgutils.pack_array(builder, parts)

    return _on_vectors(types.UniTuple(_floats, 2)(vector), emit)


@intrinsic
def is_minus_zero(typing: Any, vector: Any) -> Any:
    return _on_vectors(
        _flags(vector),
        lambda builder, a: builder.icmp_signed("==", builder.bitcast(a, _INTS), _INTS([-(1 << 31)] * LANES)),
    )


@intrinsic
def no_products(typing: Any) -> Any:
    """Zeros, for `add_pair_products` to start from."""
    return _on_vectors(_ints(), lambda builder: _INTS(None))


@intrinsic
def add_pair_products(typing: Any, totals: Any, first: Any, second: Any) -> Any:
    """Read each lane's bits as two int16, and add both products to its total. Needs HAS_PAIR_PRODUCTS."""
    name = "llvm.x86.avx512.pmaddw.d.512" if LANES == 16 else "llvm.x86.avx2.pmadd.wd"

    def emit(builder: Any, so_far: Any, *factors: Any) -> Any:
        pairs = [builder.bitcast(factor, ir.VectorType(ir.IntType(16), 2 * LANES)) for factor in factors]
        return builder.add(so_far, _call(builder, name, _INTS, *pairs))

    return _on_vectors(_ints(totals, first, second), emit)


@intrinsic
def to_floats(typing: Any, totals: Any) -> Any:
    return _on_vectors(_floats(totals), lambda builder, a: builder.sitofp(a, _FLOATS))


def _reorder(first: list[int], second: list[int]) -> Callable[..., Any]:
    return lambda builder, a, b: cgutils.pack_array(
        builder, [_shuffle(builder, a, b, first), _shuffle(builder, a, b, second)]
    )


_unzip = _reorder(list(range(0, 2 * LANES, 2)), list(range(1, 2 * LANES, 2)))


@intrinsic
def unzip(typing: Any, low: Any, high: Any) -> Any:
    """The even and the odd items of two consecutive vectors."""
    return _on_vectors(types.UniTuple(_floats, 2)(low, high), _unzip)


@intrinsic
def interleave(typing: Any, even: Any, odd: Any) -> Any:
    """The inverse of `unzip`."""
    order = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    return _on_vectors(types.UniTuple(_floats, 2)(even, odd), _reorder(order[:LANES], order[LANES:]))


@intrinsic
def flags_from(typing: Any, bits: Any) -> Any:
    """One flag for each of an integer's low bits."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(
            builder.trunc(context.cast(builder, values[0], bits, types.int64), _BITS), _FLAGS
        )

    return _flags(bits), lower


@intrinsic
def any_lane(typing: Any, flags: Any) -> Any:
    return _on_vectors(
        types.boolean(flags),
        lambda builder, a: builder.icmp_unsigned("!=", builder.bitcast(a, _BITS), _BITS(0)),
    )


@intrinsic
def bits_of(typing: Any, flags: Any) -> Any:
    """The inverse of `flags_from`."""
    return _on_vectors(types.int64(flags), lambda builder, a: builder.zext(builder.bitcast(a, _BITS), _I64))


def _address(context: Any, builder: Any, signature: Any, values: Any, pointee: Any, place: int = 0) -> Any:
    """Where an item lies. The argument at `place` is its array, and the next is its index."""
    data = context.make_array(signature.args[place])(context, builder, values[place]).data
    index = context.cast(builder, values[place + 1], signature.args[place + 1], types.intp)
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


def _stored_as(array: Any) -> Any:
    return {types.float32: _FLOATS, types.uint8: ir.VectorType(_I8, LANES)}[array.dtype]


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """A vector's worth of a float32 or uint8 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = _stored_as(array)
        value = builder.load(_address(context, builder, signature, values, stored), align=1, typ=stored)
        return value if stored is _FLOATS else builder.uitofp(value, _FLOATS)

    return _floats(array, index), lower


@intrinsic
def load_some(typing: Any, array: Any, index: Any, wanted: Any) -> Any:
    """The `wanted` lanes from a float32 array and zero in the others, which may lie outside the array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, _FLOATS)
        return _call(
            builder, f"llvm.masked.load.v{LANES}f32.p0", _FLOATS, address, _I32(4), values[2], _FLOATS(None)
        )

    return _floats(array, index, wanted), lower


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write the lanes; for uint8 the lanes must lie in [0, 256) and are rounded down."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = _stored_as(array)
        value = values[2] if stored is _FLOATS else builder.trunc(builder.fptosi(values[2], _INTS), stored)
        builder.store(value, _address(context, builder, signature, values, stored), align=1)

    return types.void(array, index, vector), lower


@intrinsic
def store_spaced(typing: Any, array: Any, index: Any, spacing: Any, vector: Any) -> Any:
    """Write the lanes `spacing` items apart in a float32 array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = _address(context, builder, signature, values, ir.FloatType())
        for lane in range(LANES):
            place = builder.gep(base, [builder.mul(values[2], _I64(lane))])
            builder.store(builder.extract_element(values[3], _I32(lane)), place)

    return types.void(array, index, types.int64, vector), lower


@intrinsic
def store_picked(typing: Any, array: Any, index: Any, table: Any, first: Any, picks: Any, row: Any) -> Any:
    """Write eight int32 items: table[first + pick] for each byte of picks[row:], or 0 for a pick of 7."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items, chosen = ir.VectorType(_I32, PICKED), ir.VectorType(_I8, PICKED)
        to, source, choices = (
            _address(context, builder, signature, values, kind, place)
            for kind, place in ((items, 0), (items, 2), (chosen, 4))
        )
        offered = builder.insert_element(builder.load(source, align=1, typ=items), _I32(0), _I32(PICKED - 1))
        lanes, result = builder.zext(builder.load(choices, align=1, typ=chosen), items), items(ir.Undefined)
        # LLVM makes one permutation of this, where the CPU has one.
        for lane in map(_I32, range(PICKED)):
            item = builder.extract_element(offered, builder.extract_element(lanes, lane))
            result = builder.insert_element(result, item, lane)
        builder.store(result, to, align=1)

    return types.void(array, index, table, first, picks, row), lower


@intrinsic
def gather_pairs(typing: Any, array: Any, index: Any, pitch: Any, rows: Any, columns: Any) -> Any:
    """For each lane, the float32 at index + row * pitch + column and the one after it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        base = _address(context, builder, signature, values, ir.FloatType())
        stride = _repeat(builder, context.cast(builder, values[2], pitch, types.int32))
        row, column = (builder.fptosi(value, _INTS) for value in values[3:])
        # Plain 64-bit loads beat the gather instruction, and every CPU has them.
        slot = cgutils.alloca_once(builder, _INTS)
        builder.store(builder.add(builder.mul(row, stride), column), slot)
        offsets = builder.bitcast(slot, _I32.as_pointer())
        halves = []
        for first in (0, LANES // 2):
            half = ir.VectorType(ir.DoubleType(), LANES // 2)(ir.Undefined)
            for lane in range(LANES // 2):
                offset = builder.load_atomic(builder.gep(offsets, [_I32(first + lane)]), "monotonic", 4)
                pair = builder.gep(base, [builder.zext(offset, _I64)])
                value = builder.load(builder.bitcast(pair, ir.DoubleType().as_pointer()), align=1)
                half = builder.insert_element(half, value, _I32(lane))
            halves.append(builder.bitcast(half, _FLOATS))
        return _unzip(builder, *halves)

    return types.UniTuple(_floats, 2)(array, index, pitch, rows, columns), lower


@intrinsic
def bits_above(typing: Any, array: Any, index: Any, level: Any) -> Any:
    """One bit for each of 64 bytes, set where the byte exceeds `level`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block = builder.load(_address(context, builder, signature, values, ir.VectorType(_I8, 64)), align=1)
        limit = _repeat(builder, context.cast(builder, values[2], level, types.uint8), 64)
        return builder.bitcast(builder.icmp_unsigned(">", block, limit), _I64)

    return types.int64(array, index, level), lower


@intrinsic
def byte_differences(typing: Any, first: Any, index: Any, second: Any, other_index: Any) -> Any:
    """The sum of the absolute differences between COMPARED bytes of two arrays."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored, wide = ir.VectorType(_I8, COMPARED), ir.VectorType(_I32, COMPARED)
        a, b = (
            builder.zext(
                builder.load(_address(context, builder, signature, values, stored, place), align=1), wide
            )
            for place in (0, 2)
        )
        # LLVM makes one instruction of this for each register of bytes.
        gaps = _call(builder, f"llvm.abs.v{COMPARED}i32", wide, builder.sub(a, b), _I1(0))
        return _call(builder, f"llvm.vector.reduce.add.v{COMPARED}i32", _I32, gaps)

    return types.int32(first, index, second, other_index), lower


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.cttz(
        values[0], _I1(0)
    )


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])
