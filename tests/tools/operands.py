"""What each architecture's table of operand forms is made with.

A form is `name: (instructions before the marker, operand, value or None where there can be none)`.
Its symbols are those of test_operands.py.
"""

import struct

JUNK = 0xF1E2D3C4B5A69788


def bits(code, value):
    return int.from_bytes(struct.pack(code, value), "little")
