"""Recordings and settings at each limit of docs/limits.md, and one step past it."""

import re
import struct
from array import array

import pytest
from capped import GIB, MIB, leb128, padded, run_capped, size_of, write_sparse

METADATA, CHECKPOINT, SAMPLE, STACK, FRAME, METHOD, STRING, BYTE, NEST = range(9)
SMALL = 64 * MIB  # of memory: too little to hold what is refused
TYPES = {
    SAMPLE: ("jdk.ExecutionSample", {"name": "stackTrace", "class": STACK, "constantPool": "true"}),
    STACK: ("jdk.types.StackTrace", {"name": "frames", "class": FRAME, "dimension": 1}),
    FRAME: ("jdk.types.StackFrame", {"name": "method", "class": METHOD, "constantPool": "true"}),
    METHOD: ("jdk.types.Method", {"name": "name", "class": STRING}),
    STRING: ("java.lang.String",),
    BYTE: ("byte",),
    NEST: ("Nest", {"name": "inner", "class": NEST, "dimension": 1}),
}


def event(kind, *body):
    size = 5 + 1 + size_of(body)
    return [
        bytes(size >> shift & 127 | 128 for shift in (0, 7, 14, 21)),
        bytes([size >> 28, kind]),
        *body,
    ]


def metadata(depth=1):
    """The body of the event. Elements nest at least this deep below the root."""
    strings = {}

    def index(text):
        return leb128(strings.setdefault(str(text), len(strings)))

    def element(tag, attributes, children):
        pairs = b"".join(index(key) + index(value) for key, value in attributes.items())
        return index(tag) + bytes([len(attributes), *pairs, len(children)]) + b"".join(children)

    children = []
    for _ in range(depth):
        children = [element("other", {}, children)]
    for number, (name, *fields) in TYPES.items():
        fields = [element("field", field, []) for field in fields]
        children.append(element("class", {"name": name, "id": number}, fields))
    root = element("root", {}, children)
    table = b"".join(bytes([3, len(text)]) + text.encode() for text in strings)
    return [bytes(3), leb128(len(strings)), table, root]


def pool(kind, count, *entries):
    return event(CHECKPOINT, bytes([0, 0, 0, 0, 1, kind]), leb128(count), *entries)


def long_string(key, size):
    """A checkpoint with one constant of this many bytes, which is 2 MiB to 256 MiB."""
    return pool(STRING, 1, bytes([key, 3]), leb128(size - 5), size - 5)


def one_sample(name="f", depth=1):
    """Its two constants take 5 bytes by default."""
    method = pool(METHOD, 1, b"\1\3", leb128(len(name)), name.encode())
    return [*method, *pool(STACK, 1, b"\1", leb128(depth), b"\1" * depth), *event(SAMPLE, b"\1")]


def chunk(events, schema=None, start=1):
    body = [*event(METADATA, *(schema or metadata())), *events]
    header = struct.pack(
        ">4sHH7QI", b"FLR", 2, 1, 68 + size_of(body), 0, 68, start, 1, 0, 10**9, 1
    )
    return [header, *body]


@pytest.fixture
def report(tmp_path):
    path = tmp_path / "in.jfr"

    def run(parts, memory=GIB):
        write_sparse(path, parts)
        result = run_capped("bin/jfrprof", "report", path, "--format=collapsed", memory=memory)
        assert result.returncode == 0, result.stderr
        return result

    yield run
    path.unlink()


@pytest.fixture
def damage(report):
    """Why a chunk with a sample and these events is skipped, or None. The next must be read."""

    def run(events=(), schema=None, **options):
        first, second = chunk([*one_sample(), *events], schema), chunk(one_sample("g"), start=9)
        result = report(first + second, **options)
        reason = re.search("at offset 0: (.*)", result.stderr)
        assert sorted(result.stdout.splitlines()) == (["g 1"] if reason else ["f 1", "g 1"])
        return reason and reason[1]

    return run


def test_metadata_size(damage):
    assert not damage(schema=padded(metadata(), 4 * MIB))
    reason = damage(schema=padded(metadata(), 4 * MIB + 1), memory=SMALL)
    assert "metadata exceeds the limit of 4 MiB" in reason


def test_event_size(damage):
    assert not damage(event(BYTE, 16 * MIB))
    assert "event exceeds the limit of 16 MiB" in damage(event(BYTE, 16 * MIB + 1), memory=SMALL)


def test_size_of_one_checkpoint(damage):
    reason = damage(event(CHECKPOINT, 512 * MIB + 1), memory=SMALL)
    assert "constants exceed the limit of 512 MiB" in reason


def test_size_of_all_constants(damage):
    most = [part for key in range(7) for part in long_string(key, 64 * MIB)]
    assert not damage(most + long_string(7, 64 * MIB - 5))
    assert "constants exceed the limit of 512 MiB" in damage(most + long_string(7, 64 * MIB - 4))


def test_number_of_constants(damage):
    count = 2**23 - 2
    # Each word is a key of three bytes and a value; four pools share the keys out.
    keys = array(
        "I", (k & 127 | k << 1 & 0x7F00 | k << 2 & 0x7F0000 | 0x8080 for k in range(2**21))
    )
    kinds = BYTE, STRING, NEST, FRAME
    most = [part for kind in kinds[1:] for part in pool(kind, len(keys), keys.tobytes())]
    rest = count - 3 * len(keys)
    assert not damage(most + pool(BYTE, rest, keys[:rest].tobytes()))
    reason = damage(most + pool(BYTE, rest + 1, keys[: rest + 1].tobytes()))
    assert "constants exceed the limit of 8388608 entries" in reason


def test_nesting_of_metadata(damage):
    assert not damage(schema=metadata(depth=16))
    assert "limit of 16 levels" in damage(schema=metadata(depth=17), memory=SMALL)


@pytest.mark.parametrize(
    "holding",
    [lambda value: event(NEST, value), lambda value: pool(NEST, 1, b"\1", value)],
    ids=["event", "constant"],
)
def test_nesting_of_values(damage, holding):
    assert not damage(holding(b"\1" * 15 + b"\0"))
    assert "limit of 16 levels" in damage(holding(b"\1" * 16 + b"\0"), memory=SMALL)


def test_number_of_damaged_chunks(report):
    first, last, damaged = chunk(one_sample()), chunk(one_sample("g"), start=9), chunk([b"\0\2"])
    assert "g 1" in report(first + damaged * 63 + last).stdout
    result = report(first + damaged * 64 + last, memory=SMALL)
    assert result.stdout == "f 1\n" and "too many chunks are damaged" in result.stderr


def test_frames_in_a_stack(report):
    whole = ";".join(["f"] * 16384) + " 1\n"
    assert report(chunk(one_sample(depth=16384))).stdout == whole
    assert report(chunk(one_sample(depth=16385)), memory=SMALL).stdout == f"[truncated];{whole}"


def test_length_of_a_name(report):
    name = "n" * 4094 + "!"
    assert report(chunk(one_sample(name))).stdout == f"{name} 1\n"
    assert report(chunk(one_sample(name + "?")), memory=SMALL).stdout == f"{name} 1\n"


@pytest.fixture
def settings_error(tmp_path):
    def load(text, size=0):
        (tmp_path / "in.jfc").write_text(f"<configuration>{text}</configuration>".ljust(size))
        result = run_capped("tests/tools/show_settings", tmp_path / "in.jfc", memory=SMALL)
        assert bool(result.returncode) == bool(result.stderr)
        return result.stderr

    return load


def test_size_of_a_settings_file(settings_error):
    assert not settings_error("", size=MIB)
    assert "the limit is 1 MiB" in settings_error("", size=MIB + 1)
    assert "the limit is 1 MiB" in run_capped("tests/tools/show_settings", "/dev/zero").stderr


def test_nesting_of_a_settings_file(settings_error):
    def nested(depth):
        return "<control>" * (depth - 1) + "</control>" * (depth - 1)

    assert not settings_error(nested(32))
    assert "nest more than 32 deep" in settings_error(nested(33))


def test_length_of_a_setting(settings_error):
    setting = '<event name="Stall"><setting name="threshold">{}</setting></event>'
    assert not settings_error(setting.format("1ms".zfill(255)))
    assert "longer than 255 characters" in settings_error(setting.format("1ms".zfill(256)))
