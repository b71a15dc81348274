"""ELF files at each limit of docs/limits.md, and one step past it."""

import lzma
import struct
import zlib
from array import array
from collections import namedtuple

import pytest
from capped import GIB, KIB, MIB, leb128, padded, run_capped, size_of, write_sparse

PT_LOAD, PT_DYNAMIC = 1, 2
SHT_PROGBITS, SHT_SYMTAB, SHT_STRTAB, SHT_NOTE = 1, 2, 3, 7
SHF_EXECINSTR, SHF_COMPRESSED = 0x4, 0x800
REMEMBER_STATE, DEF_CFA_OFFSET, ADVANCE_ONE = b"\x0a", b"\x0e", b"\x41"
AT_ENTRY = b"\x0c\x07\x08\x90\x01"  # the CFA is sp + 8, with the return address below it
PUSH, POP, RETURN, NOP, CLD, CALL = b"\x53", b"\x5b", b"\xc3", b"\x90", b"\xfc", b"\xff\xd0"
JUMP, BRANCH, LONG_INSTRUCTION = b"\xe9", b"\x0f\x84", b"\x48\xb9" + b"\1" * 8
FUNCTION = PUSH + POP + RETURN
FIRST = 0x10000  # where the first section starts; an address is the same as its offset
CODE = 0x4000  # zeros that no section holds
SMALL = 64 * MIB  # of memory

Section = namedtuple("Section", "name parts type flags link", defaults=[SHT_PROGBITS, 0, 0])
Answer = namedtuple("Answer", "figures rules names")


def segment(kind, offset, size):
    return struct.pack("<2I6Q", kind, 5, offset, offset, offset, size, size, 1)


ALL_CODE = segment(PT_LOAD, 0, 8 * GIB)


def elf(*sections, segments=ALL_CODE):
    names = b"".join(b"\0" + section.name.encode() for section in sections) + b"\0"
    sections = [*sections, Section("", [names], SHT_STRTAB)]
    headers, contents, offset = bytes(64), [], FIRST
    for name, parts, kind, flags, link in sections:
        size, name = size_of(parts), names.index(name.encode() + b"\0")
        headers += struct.pack("<2I4Q2I2Q", name, kind, flags, offset, offset, size, link, 0, 1, 0)
        contents += parts
        offset += size
    counts = 56, len(segments) // 56, 64, len(sections) + 1, len(sections)
    header = struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, offset, 0, 64, *counts)
    return [*padded([header, segments], FIRST), *contents, headers]


def as_bytes(parts):
    return b"".join(map(bytes, parts))


def cfi(program=b"", common=AT_ENTRY, address=CODE, size=8, is_debug_frame=False):
    """A CIE and one FDE."""
    cie = struct.pack("<i", -is_debug_frame) + b"\1\0\1\x78\x10" + common
    fde = struct.pack("<IQQ", 0 if is_debug_frame else len(cie) + 8, address, size) + program
    return [struct.pack("<I", len(cie)), cie, struct.pack("<I", len(fde)), fde]


def eh_frame(*arguments, **options):
    return Section(".eh_frame", cfi(*arguments, **options))


def many_fdes(count, address, size, step):
    cie = as_bytes(cfi()[:2])
    words = array("I", [20, 0, 0, 0, size, 0]) * count
    words[1::6] = array("I", range(len(cie) + 4, len(cie) + 4 + 24 * count, 24))
    words[2::6] = array("I", range(address, address + step * count, step))
    return Section(".eh_frame", [cie, words.tobytes()])


def symbol_entries(count):
    """Functions of one byte, from CODE on, all with the first name."""
    return b"".join(struct.pack("<IBBHQQ", 1, 0x12, 0, 1, CODE + i, 1) for i in range(count))


def symbols(name="f", count=1, strings_size=None):
    """They must be a file's first two sections."""
    strings = [b"\0" + name.encode() + b"\0"]
    return [
        Section(".symtab", [symbol_entries(count)], SHT_SYMTAB, link=2),
        Section(".strtab", padded(strings, strings_size or size_of(strings)), SHT_STRTAB),
    ]


def text(*parts, name=".text"):
    return Section(name, parts, flags=SHF_EXECINSTR)


@pytest.fixture
def look_up(tmp_path):
    """Whether each offset has a rule, and its name."""

    def run(parts, *offsets, memory=GIB):
        path = write_sparse(tmp_path / "x", parts)
        offsets = [f"{offset:x}" for offset in offsets or [CODE]]
        result = run_capped("tests/tools/symbolize", path, *offsets, memory=memory)
        path.unlink()
        assert result.returncode == 0, result.stderr
        figures, *lines = result.stdout.splitlines()
        kinds, names = zip(*(line.split(" ", 1) for line in lines))
        figures = dict(figure.split("=") for figure in figures.split())
        return Answer(figures, [kind != "0" for kind in kinds], list(names))

    return run


@pytest.fixture(params=[0, 1], ids=["at", "past"])
def past(request):
    """How far the test is to go past its limit."""
    return request.param


@pytest.fixture
def has_rule(look_up):
    return lambda *arguments, **options: look_up(*arguments, **options).rules[0]


@pytest.fixture
def is_named(look_up):
    return lambda *arguments, **options: look_up(*arguments, **options).names == ["f"]


def test_number_of_segments(has_rule, past):
    segments = bytes(56) * (255 + past) + ALL_CODE
    assert has_rule(elf(eh_frame(), segments=segments)) != past


def test_number_of_sections(is_named, past):
    """The count is in the first section's header, and the strings are in the last section."""
    count, strings = 2**18 + past, FIRST + len(symbol_entries(1))
    start, contents = elf()[0], padded([symbol_entries(1), b"\0f\0"], 64)
    header = struct.Struct("<2I4Q2I2Q").pack
    headers = [
        header(0, 0, 0, 0, 0, count, 0, 0, 0, 0),
        header(0, SHT_SYMTAB, 0, 0, FIRST, strings - FIRST, count - 1, 0, 1, 0),
        64 * (count - 3),
        header(0, SHT_STRTAB, 0, 0, strings, 3, 0, 0, 1, 0),
    ]
    start = start[:40] + struct.pack("<Q", FIRST + 64) + start[48:60] + bytes(4)
    assert is_named([*padded([start, ALL_CODE], FIRST), *contents, *headers]) != past


def test_size_of_a_section(look_up, past):
    frames = Section(".eh_frame", padded(cfi(), 256 * MIB + past))
    answer = look_up(elf(*symbols(strings_size=256 * MIB + past), frames))
    assert (answer.rules, answer.names) == (([False], ["x+0x4000"]) if past else ([True], ["f"]))
    assert not past or int(answer.figures["peak_bytes"]) < MIB


def test_size_of_a_compressed_section(has_rule, past):
    frames = as_bytes(padded(cfi(is_debug_frame=True), 256 * MIB + past))
    packed = [struct.pack("<3Q", 1, len(frames), 1), zlib.compress(frames, 1)]
    assert has_rule(elf(Section(".debug_frame", packed, flags=SHF_COMPRESSED))) != past


def with_debug_data(size, dictionary):
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": dictionary}]
    packed = lzma.compress(as_bytes(padded(elf(*symbols()), size)), filters=filters)
    return elf(Section(".gnu_debugdata", [packed]))


def test_size_of_debug_data(is_named, past):
    assert is_named(with_debug_data(64 * MIB + past, MIB)) != past


def test_dictionary_of_debug_data(is_named, past):
    assert is_named(with_debug_data(MIB, 64 * MIB + past)) != past


def test_size_of_a_debug_file_that_needs_its_checksum(is_named, tmp_path, past):
    checksum = 0
    with open(write_sparse(tmp_path / "x.d", padded(elf(*symbols()), GIB + past)), "rb") as file:
        while block := file.read(MIB):
            checksum = zlib.crc32(block, checksum)
    link = Section(".gnu_debuglink", [b"x.d\0", struct.pack("<I", checksum)])
    assert is_named(elf(link), memory=SMALL) != past


def note(size, kind=3):
    return struct.pack("<3I", 4, size, kind) + b"GNU\0" + b"\xab" * size


def build_id(look_up, *notes):
    sections = [Section(".note", [contents], SHT_NOTE) for contents in notes]
    return look_up(elf(*sections)).figures["build_id"]


def test_length_of_a_build_id(look_up, past):
    assert build_id(look_up, note(64 + past)) == ("" if past else "ab" * 64)


def test_size_of_notes(look_up, past):
    notes = note(64 * KIB - 16 - 20, kind=1) + note(4 + past)
    assert bool(build_id(look_up, notes)) != past


def test_number_of_note_sections(look_up, past):
    assert bool(build_id(look_up, *[note(4, kind=1)] * (15 + past), note(4))) != past


def test_size_of_the_dynamic_segment(is_named, past):
    tables = struct.pack("<2I", 0, 1) + symbol_entries(1) + b"\0f\0"
    # DT_DEBUG as filling, then DT_HASH, DT_SYMTAB, DT_STRTAB and DT_STRSZ.
    tags = [21, 0] * (4092 + past) + [4, FIRST, 6, FIRST + 8, 5, FIRST + 32, 10, 3]
    tags = array("Q", tags).tobytes()
    segments = ALL_CODE + segment(PT_DYNAMIC, FIRST + len(tables), len(tags))
    assert is_named(elf(Section(".data", [tables, tags]), segments=segments)) != past


def test_offset_of_code(look_up, past):
    address = 4 * GIB - 10 + past
    answer = look_up(elf(eh_frame(address=address)), address)
    assert (answer.rules, answer.figures["rows"]) == (([False], "1") if past else ([True], "3"))


def test_length_of_a_cie_program(has_rule, past):
    assert has_rule(elf(eh_frame(common=AT_ENTRY.ljust(256 + past, b"\0")))) != past


def test_nesting_of_remembered_states(look_up, past):
    frames = eh_frame(ADVANCE_ONE + REMEMBER_STATE * (8 + past))
    assert look_up(elf(frames), CODE, CODE + 1).rules == [True, not past]


def test_number_of_functions(look_up):
    last = CODE + 2 * (2**22 - 1)
    answer = look_up(elf(many_fdes(2**22 + 1, CODE, 2, 2)), last + 1, last + 3)
    assert answer.rules == [True, False]
    assert answer.names == [f"x+{last:#x}", f"x+{last + 3:#x}"]


def test_number_of_rows(look_up):
    two_rows = DEF_CFA_OFFSET + b"\x10" + ADVANCE_ONE + DEF_CFA_OFFSET + b"\x08" + ADVANCE_ONE
    last = CODE + 2**24 - 3  # the first row and the last say that there is no rule
    answer = look_up(elf(eh_frame(two_rows * 2**23, size=2**24)), last, last + 1)
    assert answer.rules == [True, False] and int(answer.figures["rows"]) == 2**24


def test_number_of_distinct_rules(look_up):
    rows = b"".join(DEF_CFA_OFFSET + leb128(8 + 8 * i) + ADVANCE_ONE for i in range(2**16 + 1))
    frames = eh_frame(rows + DEF_CFA_OFFSET + b"\x08", size=2**17)
    last = CODE + 2**16 - 2  # having no rule counts as one
    assert look_up(elf(frames), *range(last, last + 4)).rules == [True, False, False, True]


def test_number_of_go_functions_that_switch_stacks(look_up):
    count, names, pc_values, functions = 1025, 72, 74, 80
    header = struct.pack(
        "<2I8Q", 0xFFFFFFF1, 0x08010000, count, 0, CODE, names, 0, 0, pc_values, functions
    )
    sizes = b"\0\x12\x08\0\0\0"  # 8 bytes of frame, for 8 bytes of code
    index = b"".join(struct.pack("<2I", 8 * i, 8 * (count + 1) + 44 * i) for i in range(count + 1))
    details = b"".join(struct.pack("<5I21xB2x", 8 * i, 0, 0, 0, 1, 2) for i in range(count))
    table = Section(".gopclntab", [header, b"f\0", sizes, index, details])
    assert look_up(elf(table), CODE + 8 * 1023, CODE + 8 * 1024).rules == [True, False]


def test_extent_of_code_without_cfi(look_up, past):
    between = Section(".data", [GIB - 2 * len(FUNCTION) + past])
    last = FIRST + GIB - len(FUNCTION) + past
    answer = look_up(elf(text(FUNCTION), between, text(FUNCTION)), FIRST, last)
    assert answer.rules == [True, not past]


def test_much_code_without_cfi_has_all_its_rules_and_needs_little_memory(look_up):
    """Some of the functions lie across the end of whatever is read at a time."""
    function, count = PUSH + LONG_INSTRUCTION * 1000 + POP + RETURN, 2500
    starts = range(FIRST, FIRST + count * len(function), len(function))
    offsets = [start + within for start in starts for within in (0, len(function) - 2)]
    assert all(look_up(elf(text(function * count)), *offsets, memory=32 * MIB).rules)


@pytest.mark.parametrize("distance", [-5 * MIB, 5 * MIB], ids=["before", "after"])
def test_a_distant_part_of_a_function_has_the_functions_frame(look_up, distance):
    def with_jump(before, length, after=b""):
        return before + struct.pack("<i", length - len(before) - 4) + after

    function = with_jump(PUSH + BRANCH, distance, POP + RETURN)
    cold = with_jump(CLD + JUMP, len(function) - 2 - distance)
    first, second = (function, cold) if distance > 0 else (cold, function)
    code = text(*padded([first], abs(distance)), second)
    assert look_up(elf(code), FIRST + max(distance, 0)).rules == [True]


def test_any_number_of_pieces_of_code_without_cfi(look_up):
    code = text(FUNCTION.ljust(32, NOP) * (2**16 + 1))
    frames, last = many_fdes(2**16 + 1, FIRST + 16, 16, 32), FIRST + 32 * 2**16
    assert look_up(elf(code, frames), FIRST, last - 32, last).rules == [True] * 3


def test_work_on_code_without_cfi_is_in_proportion_to_its_size(look_up, past):
    """Each jump may start a function, and is followed to the end before that is ruled out."""
    jumps = b"\xeb\0" * (100_000 if past else 500) + POP + POP + RETURN
    code = text(FUNCTION, jumps, PUSH, CLD, POP, RETURN)
    answer = look_up(elf(code), FIRST, FIRST + len(FUNCTION) + len(jumps))
    assert answer.rules == [True, not past]


def test_number_of_instructions_in_one_proof(has_rule, past):
    assert has_rule(elf(text(CLD * (2**18 - 1 + past), RETURN)), FIRST) != past


def test_nesting_of_calls_in_one_proof(has_rule, past):
    assert has_rule(elf(text(PUSH, CALL * (2047 + past), POP, RETURN)), FIRST) != past


def test_number_of_rules_from_instructions(look_up):
    stubs = text(NOP * (2**22 + 1), name=".plt")
    assert look_up(elf(stubs), FIRST + 2**22 - 1, FIRST + 2**22).rules == [True, False]


def test_size_of_all_names(look_up):
    last = CODE + 2**16 - 2
    names = look_up(elf(*symbols("n" * 4095, count=2**16)), last, last + 1).names
    assert names[0].startswith("nnn") and names[1] == f"x+{last + 1:#x}"


def shown(look_up, name):
    return look_up(elf(*symbols(name)), memory=SMALL).names[0]


def test_length_of_a_shown_name(look_up, past):
    name = shown(look_up, "n" * (1023 + past))
    assert len(name) == 1023 and ("..." in name) == past


def test_length_of_a_mangled_name(look_up, past):
    name = "_Z1f".ljust(4095 + past, "i")
    assert shown(look_up, name).startswith("_Z1fiii" if past else "f")


@pytest.mark.parametrize(
    "start, level, end",
    [("_Z1fI", "P", "iEvv"), ("_Z1fIDp", "P", "iEvv"), ("_RINvC1a1f", "S", "uE")],
    ids=["c++", "c++ pack", "rust"],
)
def test_nesting_of_a_mangled_name(look_up, start, level, end):
    assert not shown(look_up, start + level * 900 + end).startswith("_")
    assert shown(look_up, start.ljust(4095 - len(end), level) + end).startswith(start)
