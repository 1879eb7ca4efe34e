"""Writes .mlpd bytes of any data version, for what no runtime at hand can be made to record."""

import struct

MAIN = 0x7F00_0000_1000
START_NS = 5_000_000_000


def uleb(value):
    value %= 1 << 64
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + uleb(value >> 7)


def sleb(value):
    return bytes([value & 0x7F]) if -64 <= value < 64 else bytes([value & 0x7F | 0x80]) + sleb(value >> 7)


def string(text):
    return (text if isinstance(text, bytes) else text.encode()) + b"\0"


def header(version, arguments="log:alloc"):
    major = 3 if version >= 15 else 1
    texts = b"".join(struct.pack("<I", len(text) + 1) + string(text) for text in (arguments, "x86-64", "linux"))
    clocks = struct.pack("<Q", 1_700_000_000_000) + (struct.pack("<Q", START_NS) if major >= 3 else b"")
    return b"\x01ZPM" + bytes([major, 0, version, 8]) + clocks + struct.pack("<IIIH", 20, 0, 4242, 0) + texts


class Buffer:
    """Each method adds a record, a millisecond after the one before, and returns the buffer."""

    POINTER_BASE = 0x5500_0000_0000
    OBJECT_BASE = 0x7E00_0000_0000 >> 3

    def __init__(self, version, thread=MAIN, at_ms=0):
        self.version, self.thread, self.at_ms = version, thread, at_ms
        self.payload = b""
        self.last_method = self.POINTER_BASE
        self.step_ms = 1

    def __bytes__(self):
        bases = START_NS + self.at_ms * 10**6, self.POINTER_BASE, self.OBJECT_BASE, self.thread, self.POINTER_BASE
        return b"\x01LPM" + struct.pack("<I5Q", len(self.payload), *bases) + self.payload

    def add(self, kind, subtype, *fields):
        self.payload += bytes([subtype << 4 | kind]) + uleb(self.step_ms * 10**6) + b"".join(fields)
        self.step_ms = 1
        return self

    def after(self, ms):
        self.step_ms = ms
        return self

    def pointer(self, value):
        return sleb(value - self.POINTER_BASE)

    def object(self, address):
        return sleb((address >> 3) - self.OBJECT_BASE)

    def method(self, pointer):
        delta, self.last_method = pointer - self.last_method, pointer
        return sleb(delta)

    def backtrace(self, methods):
        return uleb(len(methods)) + b"".join(map(self.method, methods))

    def since(self, version, field):
        return field if self.version >= version else b""

    def type_pointer(self, klass):
        return self.pointer(klass + 8 if self.version >= 15 else klass)

    def klass(self, klass, name):
        return self.add(2, 2, b"\1", self.pointer(klass), self.pointer(0), string(name))

    def vtable(self, klass):
        if self.version < 15:
            return self
        return self.add(2, 2, b"\7", self.type_pointer(klass), self.pointer(0), self.pointer(klass))

    def image(self, subtype, name):
        return self.add(2, subtype, b"\2", self.pointer(64), string(name), self.since(16, string("mvid")) * (subtype == 2))

    def assembly(self, name):
        return self.add(2, 2, b"\3", self.pointer(128), self.since(14, self.pointer(64)), string(name))

    def thread_event(self, subtype, name=None):
        return self.add(2, subtype, b"\5", self.pointer(self.thread), string(name) if name else b"")

    def shutdown(self):
        return self.add(2, 4, b"\6", self.pointer(0), self.pointer(0))

    def define(self, method, name, code=0, size=0):
        return self.add(3, 4, self.method(method), self.pointer(code), uleb(size), string(name))

    def call(self, subtype, method):
        return self.add(3, subtype, self.method(method))

    def alloc(self, klass, address, size, methods=None):
        fields = self.type_pointer(klass), self.object(address), uleb(size)
        return self.add(0, 0, *fields) if methods is None else self.add(0, 1, *fields, self.backtrace(methods))

    def phases(self, generation, *phases):
        for phase in phases:
            self.add(1, 1, bytes([phase, generation]))
        return self

    def move(self, old, new):
        return self.add(1, 3, uleb(2), self.object(old), self.object(new))

    def throw(self, address, methods):
        return self.add(4, 8, self.object(address), self.backtrace(methods))

    def clause(self, kind, method):
        return self.add(4, 1, bytes([kind]), uleb(0), self.method(method), self.since(14, self.object(0)))

    def monitor(self, kind, address, methods):
        if self.version > 13:
            return self.add(5, 8, bytes([kind]), self.object(address), self.backtrace(methods))
        return self.add(5, 8 | kind, self.object(address), self.backtrace(methods) if kind == 1 else b"")

    def handle_root(self, address):
        if self.version < 15:
            return self.add(6, 3, uleb(1), uleb(0), self.object(address), b"\2" if self.version == 13 else b"\4", uleb(0))
        self.add(6, 4, self.pointer(4096), uleb(64), b"\6", self.pointer(0), string("GC handles"))
        return self.add(6, 3, uleb(1), self.pointer(4104), self.object(address))

    def heap_object(self, klass, address, size, targets=()):
        references = b"".join(uleb(8) + self.object(target) for target in targets)
        fields = self.object(address), self.type_pointer(klass), uleb(size), self.since(16, b"\1")
        return self.add(6, 2, *fields, uleb(len(targets)), references)

    def hit(self, address, methods):
        kind = b"\1" if self.version == 13 else b""
        return self.add(7, 0, kind, self.pointer(self.thread), uleb(1), self.pointer(address), self.backtrace(methods))

    def symbol(self, address, name):
        return self.add(7, 1, self.pointer(address), uleb(0), string(name))

    def helper(self, size, name):
        return self.add(8, 1, bytes([6 if self.version == 13 else 5]), self.pointer(0), uleb(size), string(name))

    def counter(self, index, name, category=None):
        section = uleb(1 << 15) + string(category) if category else uleb(1 << 14)
        traits = uleb(3) + (uleb(1 << 24) + uleb(1 << 30) if self.version >= 15 else b"\0\0")
        return self.add(7, 3, uleb(1), section, string(name), traits, uleb(index))

    def reading(self, index, value):
        return self.add(7, 4, uleb(index), uleb(3), sleb(value), uleb(0))

    def outdated(self):
        """Records that only old versions have: a native binary, and coverage."""
        if self.version > 15:
            return self
        self.add(7, 2, self.pointer(4096), uleb(0), uleb(4096), string("libc.so.6"))
        return self.add(9, 1, *[string("text")] * 5, *[uleb(300)] * 3)
