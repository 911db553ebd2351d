"""Runs a program that rewrites Avro as msgpack, which msgspec then reads sooner than fastavro would.

An instruction is an operation and two arguments. Avro is little-endian and msgpack big-endian.
"""

from typing import NamedTuple

import numpy as np

from shoal.kernels.arrays import Bytes, Integers
from shoal.kernels.compiled import inlined, leaf_kernel, part

LITERAL = 0  # Writes the literals from one place up to another.
BOOLEAN = 1
VARINT = 2  # Multiplied by the first argument, and divided by the second.
FLOATING = 3  # With its size and its msgpack tag.
SIZED = 4  # With its size, or PREFIXED, and its msgpack tag.
DECIMAL = 5  # With its size, or PREFIXED, and its scale, or SCALE_FIRST.
EXTENSION = 6  # Leaves text to Python, under the second argument as its msgpack type.
CHOOSE = 7  # Reads an index below the first argument, and skips as many instructions.
JUMP = 8
CALL = 9
RETURN = 10
COLLECT = 11  # Begins an array or a map, with its msgpack tag.
NEXT_ITEM = 12  # Goes on to an item, or ends the collection and jumps.

PREFIXED, SCALE_FIRST = -1, 1 << 40
LONG_DECIMAL = 0
"""The msgpack type of a decimal that is left to Python: eight bytes of scale, then the digits."""
EXT32 = 0xC9
NIL, BOOL8, BIN32, FLOAT32, FLOAT64, INT64, STR32, ARRAY32, MAP32 = b"\xc0\xc2\xc6\xca\xcb\xd3\xdb\xdd\xdf"
SOUND, ILL_FORMED, TOO_DEEP, TOO_LARGE = range(4)

PADDING = 32
"""Both buffers reach this far past their ends, so that a number is checked only after it was copied."""
RECORD_ROOM = 4 << 20
_FREE_ITEMS = 1000  # An item such as null takes no bytes, so a tiny record could claim endlessly many.
_EXACT_SCALE, _EXACT_BEFORE_A_BYTE = 18, 1 << 45
_ORIGIN, _TAKEN, _LEFT = range(3)


class Machine(NamedTuple):
    code: Integers
    literals: Bytes
    stack: Integers
    """A row for each open record, with where to return, or collection, with its header's place and its counts."""
    output: Bytes


@leaf_kernel
def transcode(machine: Machine, source: Bytes, starts: Integers, ends: Integers, faults: Integers) -> int:
    """Rewrite records while the output has room, and return how many. A faulty one becomes nil.

    `ends` gets each one's end in the output, after its first entry, which says where to begin.
    """
    for record in range(len(faults)):
        begin = ends[record]
        if begin + RECORD_ROOM + PADDING > len(machine.output):
            return record
        faults[record], end = _run(machine, source, starts[record], starts[record + 1], begin)
        ends[record + 1] = end if faults[record] == SOUND else _put(machine.output, begin, NIL, 0, 0)
    return len(faults)


@part
def _run(machine: Machine, source: Bytes, read: int, end: int, written: int) -> tuple[int, int]:
    code, literals, stack, output = machine
    step, depth, room, items = 0, 0, written + RECORD_ROOM, end - read + _FREE_ITEMS
    while read <= end and written <= room and items >= 0:
        operation, first, second = code[step, 0], code[step, 1], code[step, 2]
        step += 1
        if operation == LITERAL:
            written = _copy(literals, first, second - first, output, written, room)
        elif operation < CHOOSE:
            read, written = _scalar(operation, first, second, source, read, end, output, written, room)
        elif operation <= JUMP:
            step, read = _choose(step, first, source, read, end) if operation == CHOOSE else (first, read)
        elif operation == RETURN and depth == 0:
            return (SOUND if read == end else ILL_FORMED), written
        elif operation == RETURN:
            step, depth = stack[depth - 1, _ORIGIN], depth - 1
        elif operation == NEXT_ITEM:
            more, read = _next_item(stack[depth - 1], source, read, end, output)
            step, depth, items = (step, depth, items - 1) if more else (first, depth - 1, items)
        elif depth == len(stack):
            return TOO_DEEP, written
        elif operation == CALL:
            stack[depth, _ORIGIN], step, depth = step, first, depth + 1
        else:
            stack[depth, _ORIGIN], stack[depth, _TAKEN], stack[depth, _LEFT] = written, 0, 0
            written, depth = _put(output, written, first, 0, 4), depth + 1
    return (TOO_LARGE if written > room else ILL_FORMED), written


@inlined
def _scalar(
    operation: int,
    first: int,
    second: int,
    source: Bytes,
    read: int,
    end: int,
    output: Bytes,
    written: int,
    room: int,
) -> tuple[int, int]:
    """Gives the new places in the source and the output. One past its limit tells of a fault."""
    if operation == FLOATING:
        output[written] = second
        for place in range(first):
            output[written + first - place] = source[read + place]
        return read + first, written + first + 1
    if operation == VARINT:
        number, read = _long(source, read, end)
        return read, _put(output, written, INT64, number if first == second else number * first // second, 8)
    if operation == BOOLEAN:
        return read + 1, _put(output, written, BOOL8 + (source[read] != 0), 0, 0)
    if second == SCALE_FIRST:
        second, read = _long(source, read, end)
    size = first
    if first == PREFIXED:
        size, read = _long(source, read, end)
    if not 0 <= size <= end - read:
        return end + 1, written
    if operation == DECIMAL:
        return read + size, _decimal(source[read : read + size], second, output, written, room)
    if operation == EXTENSION:
        written = _put(output, written, EXT32, size << 8 | second, 5)
    else:
        written = _put(output, written, second, size, 4)
    return read + size, _copy(source, read, size, output, written, room)


@inlined
def _long(source: Bytes, read: int, end: int) -> tuple[int, int]:
    """A zigzag varint, and the place after it."""
    bits = 0
    for place in range(10):
        byte = int(source[read + place])
        bits |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return ((bits >> 1) & 0x7FFF_FFFF_FFFF_FFFF) ^ -(bits & 1), read + place + 1
    return 0, end + 1


@inlined
def _choose(step: int, options: int, source: Bytes, read: int, end: int) -> tuple[int, int]:
    index, read = _long(source, read, end)
    return (step + index, read) if 0 <= index < options else (step, end + 1)


@inlined
def _next_item(level: Integers, source: Bytes, read: int, end: int, output: Bytes) -> tuple[bool, int]:
    """Items come in blocks, each with its count. A negative count is followed by the block's size."""
    if level[_LEFT] == 0:
        count, read = _long(source, read, end)
        if count == 0:
            _put(output, level[_ORIGIN], output[level[_ORIGIN]], level[_TAKEN], 4)
            return False, read
        if count < 0 and read <= end:
            _, read = _long(source, read, end)
        level[_LEFT] = abs(count)
    level[_LEFT] -= 1
    level[_TAKEN] += 1
    return True, read


@part
def _decimal(digits: Bytes, scale: int, output: Bytes, written: int, room: int) -> int:
    """Gives what `logical.decimal` would, and leaves to it all that a float's arithmetic could round."""
    unscaled, is_small = -1 if len(digits) and digits[0] >= 0x80 else 0, 0 <= scale <= _EXACT_SCALE
    for byte in digits:
        is_small, unscaled = (
            is_small and -_EXACT_BEFORE_A_BYTE <= unscaled < _EXACT_BEFORE_A_BYTE,
            unscaled << 8 | int(byte),
        )
    if not is_small:
        written = _put(output, written, EXT32, len(digits) + 8, 4)
        return _copy(digits, 0, len(digits), output, _put(output, written, LONG_DECIMAL, scale, 8), room)
    if unscaled % 10**scale == 0:
        return _put(output, written, INT64, unscaled // 10**scale, 8)
    return _put(output, written, FLOAT64, int(np.float64(unscaled / 10**scale).view(np.int64)), 8)


@inlined
def _put(output: Bytes, written: int, tag: int, number: int, size: int) -> int:
    output[written] = tag
    for place in range(size):
        output[written + size - place] = (number >> (8 * place)) & 0xFF
    return written + size + 1


@inlined
def _copy(source: Bytes, start: int, size: int, output: Bytes, written: int, room: int) -> int:
    if written + size <= room:
        for place in range(size):
            output[written + place] = source[start + place]
    return written + size
