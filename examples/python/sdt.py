"""Markers for Python, through ctypes and libsdtprovider alone. shop.py shows their use."""

import ctypes
import weakref
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p
from typing import Union


class _Value(ctypes.Union):
    _fields_ = [("i64", ctypes.c_int64), ("f64", ctypes.c_double), ("str", c_char_p)]


# A Python type: its number in enum sdt_type, and its member of union sdt_value.
_TYPES = {int: (7, "i64"), str: (10, "str"), float: (11, "f64")}

# PyDLL holds the interpreter's lock during a call, so no thread can fire while another unloads.
_library = ctypes.PyDLL("libsdtprovider.so.1")
for _name, _result, _arguments in [
    ("sdt_provider_new", c_int, [c_char_p, POINTER(c_void_p)]),
    ("sdt_provider_free", None, [c_void_p]),
    ("sdt_provider_error", c_char_p, [c_void_p]),
    ("sdt_provider_add", c_int, [c_void_p, c_char_p, POINTER(c_int), c_size_t, POINTER(c_void_p)]),
    ("sdt_provider_load", c_int, [c_void_p]),
    ("sdt_provider_unload", c_int, [c_void_p]),
    ("sdt_marker_enabled", c_bool, [c_void_p]),
    ("sdt_marker_fire", None, [c_void_p, POINTER(_Value)]),
]:
    getattr(_library, _name).restype = _result
    getattr(_library, _name).argtypes = _arguments


class Provider:
    """Add its markers, then load it. A failure raises OSError."""

    def __init__(self, name: str) -> None:
        self._handle = c_void_p()
        self._check(_library.sdt_provider_new(name.encode(), byref(self._handle)))
        # Not at exit, when daemon threads may still be firing.
        weakref.finalize(self, _library.sdt_provider_free, self._handle).atexit = False

    def add(self, name: str, *types: type) -> "Marker":
        """Each type is int, float or str."""
        numbers = (c_int * len(types))(*(_TYPES[kind][0] for kind in types))
        handle = c_void_p()
        self._check(_library.sdt_provider_add(self._handle, name.encode(), numbers, len(types),
                                              byref(handle)))
        return Marker(self, handle, [_TYPES[kind][1] for kind in types])

    def load(self) -> None:
        self._check(_library.sdt_provider_load(self._handle))

    def unload(self) -> None:
        self._check(_library.sdt_provider_unload(self._handle))

    def _check(self, result: int) -> None:
        if result < 0:
            reason = _library.sdt_provider_error(self._handle)
            raise OSError(-result, reason.decode(errors="replace"))


class Marker:
    def __init__(self, provider: Provider, handle: c_void_p, members: list[str]) -> None:
        self._provider = provider  # keeps the handle valid
        self._handle = handle
        self._members = members

    @property
    def enabled(self) -> bool:
        return bool(_library.sdt_marker_enabled(self._handle))

    def fire(self, *values: Union[int, float, str]) -> None:
        if len(values) != len(self._members):
            raise TypeError(f"the marker takes {len(self._members)} values, not {len(values)}")
        if not self.enabled:
            return
        raw = [value.encode(errors="replace") if isinstance(value, str) else value
               for value in values]
        packed = (_Value * len(raw))()
        for slot, member, value in zip(packed, self._members, raw):
            setattr(slot, member, value)
        _library.sdt_marker_fire(self._handle, packed)
