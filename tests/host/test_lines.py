"""Names, lines and inlined frames from debug files, beside llvm-symbolizer, the JDK and pprof."""

import functools
import http.server
import os
import random
import re
import shutil
import struct
import threading
import zlib
from collections import Counter
from pathlib import Path

import pytest
from framework import TOP, built, jfr, jfrprof, read_recording
from placed import (
    PlacedScript,
    build_id,
    differences,
    functions,
    llvm_chains,
    our_chains,
    record_addresses,
    run,
    some_addresses,
)
from scripted import EPOCH, MS, SECOND, Script, collapsed, report

SOURCES = TOP / "tests/workloads/lines"
LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")


def check_against_llvm(tmp_path, path, count=3000, described_by=None, options=(), most_wrong=0):
    addresses = some_addresses(described_by or path, count)
    ours, remarks = our_chains(record_addresses(tmp_path / "a.jfr", path, addresses), *options)
    wrong = differences(ours, described_by or path, addresses)
    assert len(wrong) <= most_wrong, (len(wrong), list(wrong.items())[:3], remarks)
    assert sum(len(chain) > 1 for chain in ours.values()) > len(addresses) / 20, remarks
    assert "No names" not in remarks and "No lines" not in remarks
    return addresses


@pytest.mark.parametrize("program", ["ledger", "ledger-lto", "grades", "hot_call"])
def test_chains_equal_llvm_symbolizers(tmp_path, program):
    path = built(f"tests/workloads/{program}")
    assert len(check_against_llvm(tmp_path, path, most_wrong=3)) == 3000


def test_chains_of_libc_equal_llvm_symbolizers(tmp_path):
    identity = build_id(LIBC)
    debug = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    assert len(check_against_llvm(tmp_path, LIBC, 3010, described_by=debug, most_wrong=3)) >= 3000


def build_nested(directory, compiler, link="", name="app"):
    """Of two units, in @directory."""
    directory.mkdir(exist_ok=True)
    for unit, flags in (f"{name}-1.o", []), (f"{name}-2.o", ["-DSECOND"]):
        run(*compiler.split(), "-O2", *flags, "-c", SOURCES / "nested.c", "-o", unit, cwd=directory)
    units = f"{name}-1.o", f"{name}-2.o"
    run(*compiler.split(), "-O2", *link.split(), *units, "-o", name, cwd=directory)
    return directory / name


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return build_nested(tmp_path_factory.mktemp("app"), "gcc -g")


@pytest.mark.parametrize(
    "compiler, link",
    [
        ("gcc -gdwarf-4", ""),
        ("gcc -gdwarf-5 -gdwarf64", ""),
        ("gcc -g -flto", ""),
        ("gcc -g -ffunction-sections", "-Wl,--gc-sections"),
        ("gcc -gdwarf-4 -gsplit-dwarf", ""),
        ("gcc -gdwarf-5 -gsplit-dwarf", ""),
        ("clang -gdwarf-4 -gsplit-dwarf", "-no-pie"),
        ("clang -gdwarf-5 -gsplit-dwarf", ""),
        ("clang -gdwarf-5 -gsplit-dwarf -ffunction-sections", "-fuse-ld=lld -Wl,--gc-sections"),
    ],
)
def test_each_kind_of_dwarf(tmp_path, compiler, link):
    path = build_nested(tmp_path, compiler, link)
    # Debian's llvm-symbolizer misreads gcc's split units, and takes dropped code for live.
    if "split" in compiler or "gc-sections" in link:
        whole = re.sub(" -gsplit-dwarf", "", compiler)
        plain = build_nested(tmp_path / "plain", whole, link.replace("-Wl,--gc-sections", ""))
        assert chains_of_main(tmp_path, path) == llvm_chains_of_main(plain)
    else:
        check_against_llvm(tmp_path, path, 500)


def bytes_of_main(path):
    ((start, size),) = [(start, size) for start, size, name in functions(path) if name == "main"]
    return range(start, start + size)


def llvm_chains_of_main(path):
    chains = list(llvm_chains(path, bytes_of_main(path)).values())
    assert max(map(len, chains)) == 3
    return chains


def chains_of_main(tmp_path, path, *options, table=None, remark=None):
    addresses = bytes_of_main(table or path)
    recording = record_addresses(tmp_path / "main.jfr", path, addresses, build_id(table or path))
    chains, remarks = our_chains(recording, *options)
    assert remark in remarks if remark else "Remedy" not in remarks, remarks
    return [chains[address] for address in addresses]


def unnamed(chains):
    return all(len(chain) == 1 and "+0x" in chain[0][0] and not chain[0][1] for chain in chains)


@pytest.mark.parametrize("compiler, packer", [("gcc -gdwarf-4", "dwp"), ("clang -g", "llvm-dwp")])
def test_split_units_in_a_package_or_elsewhere(tmp_path, compiler, packer):
    path = build_nested(tmp_path / "build", f"{compiler} -gsplit-dwarf")
    expected = llvm_chains_of_main(build_nested(tmp_path / "plain", compiler))
    run(packer, "-e", "app", "-o", tmp_path / "app.dwp", cwd=path.parent)
    (tmp_path / "moved").mkdir()
    for unit in path.parent.glob("*.dwo"):
        unit.rename(tmp_path / "moved" / unit.name)
    without = chains_of_main(tmp_path, path, remark=".dwo or .dwp files")
    assert without == [[("main", chain[0][1])] for chain in expected]
    assert chains_of_main(tmp_path, path, "--symbols", tmp_path / "moved") == expected
    assert chains_of_main(tmp_path, path, "--symbols", tmp_path / "app.dwp") == expected
    (tmp_path / "app.dwp").rename(path.parent / "app.dwp")
    assert chains_of_main(tmp_path, path) == expected


def test_what_dwz_has_moved_is_found_by_its_build_id(tmp_path, app):
    first, second = (shutil.copy(app, tmp_path / name) for name in ("first", "second"))
    run("dwz", "-m", "shared.debug", "-r", "first", "second", cwd=tmp_path)
    expected = llvm_chains_of_main(app)
    assert chains_of_main(tmp_path, first) == expected
    (tmp_path / "shared.debug").rename(tmp_path / "elsewhere")
    assert chains_of_main(tmp_path, second, "--symbols", tmp_path / "elsewhere") == expected
    without = chains_of_main(tmp_path, first, remark="dwz")
    assert without == [chain[-1:] for chain in expected]


@pytest.fixture
def stripped(tmp_path, app):
    """The program without symbols, and its debug file out of the way."""
    (tmp_path / "store").mkdir()
    run("objcopy", "--only-keep-debug", app, tmp_path / "store/app.debug")
    run("strip", "-o", tmp_path / "app", app)
    return tmp_path / "app", tmp_path / "store/app.debug"


@pytest.mark.parametrize("packing", ["none", "zlib", "zlib-gnu", "zstd"])
def test_a_debug_file_alone_gives_names_and_lines(tmp_path, app, stripped, packing):
    path, debug = stripped
    path.unlink()
    run("objcopy", f"--compress-debug-sections={packing}", debug)
    assert chains_of_main(tmp_path, path, "--symbols", debug, table=app) == llvm_chains_of_main(app)


def test_debug_files_are_found_in_directories_and_by_links(tmp_path, app, stripped):
    (path, debug), expected, identity = stripped, llvm_chains_of_main(app), build_id(app)
    remark = f"No names: app, build id {identity}: no debug information"
    assert unnamed(chains_of_main(tmp_path, path, table=app, remark=remark))
    assert chains_of_main(tmp_path, path, "--symbols", debug.parent, table=app) == expected
    by_id = tmp_path / f"tree/.build-id/{identity[:2]}/{identity[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    by_id.symlink_to(debug)
    assert chains_of_main(tmp_path, path, "--symbols", tmp_path / "tree", table=app) == expected
    (tmp_path / ".debug").mkdir()
    run("objcopy", f"--add-gnu-debuglink={debug.rename(tmp_path / '.debug/linked')}", path)
    assert chains_of_main(tmp_path, path, table=app) == expected


def test_debuginfod_is_asked_only_on_request(tmp_path, app, stripped, monkeypatch):
    path, debug = stripped
    served = tmp_path / f"server/buildid/{build_id(app)}/debuginfo"
    served.parent.mkdir(parents=True)
    debug.rename(served)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "server")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert unnamed(chains_of_main(tmp_path, path, table=app, remark="--debuginfod"))
        assert chains_of_main(tmp_path, path, "--debuginfod", table=app) == llvm_chains_of_main(app)
        server.shutdown()
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert "DEBUGINFOD_URLS" in jfrprof("report", tmp_path / "main.jfr", "--debuginfod").stderr


def test_another_build_is_never_used(tmp_path, app):
    other = build_nested(tmp_path, "gcc -g -fno-inline -fstack-protector-all")
    assert unnamed(chains_of_main(tmp_path, other, table=app, remark="another build is at its"))
    remark = f"{other} is not used: no module in the recording has its build id"
    assert unnamed(chains_of_main(tmp_path, other, "--symbols", other, table=app, remark=remark))


def test_a_recorded_path_that_is_no_regular_file_is_not_opened(tmp_path, app):
    os.mkfifo(tmp_path / "app")
    assert unnamed(chains_of_main(tmp_path, tmp_path / "app", table=app, remark="no file with"))


@pytest.mark.parametrize("name, words", [("absent", "No such file"), ("text", "not an ELF file")])
def test_bad_symbols_are_refused(tmp_path, app, name, words):
    (tmp_path / "text").write_text("text")
    recording = record_addresses(tmp_path / "a.jfr", app, bytes_of_main(app))
    result = jfrprof("report", recording, "--symbols", tmp_path / name)
    assert result.returncode == 1 and words in result.stderr


def section_of(path, name):
    """Where its header is, and its contents' offset and size."""
    pattern = rf"\[ *(\d+)\] {re.escape(name)} +\w+ +\w+ (\w+) (\w+)"
    index, offset, size = re.search(pattern, run("readelf", "-SW", path)).groups()
    (headers,) = struct.unpack_from("<Q", path.read_bytes(), 40)
    return headers + 64 * int(index), int(offset, 16), int(size, 16)


def beside_a_sound_module(tmp_path, app):
    """A recording of @app's main, and of one address in another program."""
    sound, script = built("tests/workloads/ledger"), PlacedScript()
    identity = build_id(app)
    for i, address in enumerate(bytes_of_main(app)):
        script.sample(i * MS, script.frame("/gone/app", identity, address))
    script.sample(0, script.frame(sound, build_id(sound), bytes_of_main(sound)[0]))
    return script.write(tmp_path / "two.jfr")


def test_a_damaged_debug_file_costs_only_its_own_lines(tmp_path, app, stripped):
    _, debug = stripped
    recording, whole, chance = (
        beside_a_sound_module(tmp_path, app),
        debug.read_bytes(),
        random.Random(2),
    )
    names = ".debug_info", ".debug_abbrev", ".debug_line", ".debug_rnglists", ".debug_line_str"
    remarks = []
    for _, offset, size in [section_of(debug, name) for name in names] * 12:
        damaged = bytearray(whole)
        for _ in range(chance.choice([2, 20, 200])):
            damaged[offset + chance.randrange(size)] = chance.choice(
                [0, 255, chance.getrandbits(8)]
            )
        debug.write_bytes(damaged)
        text = report(recording, "--by", "line", "--symbols", debug, "--top", "all")
        assert "main (ledger.cpp:" in text and "app+0x" not in text
        remarks.append("its debug file is damaged" in text)
    assert any(remarks)


def test_a_debug_file_that_unpacks_without_end_is_refused(tmp_path, app, stripped):
    _, debug = stripped
    header, _, _ = section_of(debug, ".debug_info")
    image, size = bytearray(debug.read_bytes()), 64 << 20
    bomb = struct.pack("<IIQQ", 1, 0, size, 1) + zlib.compress(bytes(size), 1)
    struct.pack_into("<QQQQ", image, header + 8, 0x800, 0, len(image), len(bomb))
    debug.write_bytes(image + bomb)
    text = report(beside_a_sound_module(tmp_path, app), "--by", "line", "--symbols", debug)
    assert re.search(r"No lines +app, build id \w+: its debug file takes too much memory", text)
    assert "main (app)" in text and "main (ledger.cpp:" in text


def deepest(path):
    """An address in main where mix() is inlined into digest(), its offset, and its chain."""
    addresses = bytes_of_main(path)
    chains = llvm_chains(path, addresses)
    address = next(at for at in addresses if len(chains[at]) == 3)
    return addresses[0], address - addresses[0], chains[address]


def busy(recording, path, identity=None, **options):
    """Five samples in mix(), three at the start of main, and a crash in mix(); in two chunks."""
    (start, offset, _), script = deepest(path), PlacedScript(**options)
    inner, first = (script.frame(path, identity or build_id(path), start, at) for at in (offset, 0))
    for i in range(8):
        script.sample(i * SECOND, inner if i < 5 else first)
        if i == 3:
            script.line("rotate", 3 * SECOND + MS)
    script.on_thread("jfrprof.FatalSignal", 9 * SECOND, [inner], signal=11, name="SIGSEGV")
    return script.write(recording)


def test_frames_by_function_by_line_and_without_inlining(tmp_path, app):
    recording = busy(tmp_path / "busy.jfr", app)
    mix, digest, main = (place for _, place in deepest(app)[2])
    assert collapsed(recording) == {"main;digest_[i];mix_[i]": 5, "main": 3}
    assert collapsed(recording, "--no-inline") == {"main": 8}
    by_line = collapsed(recording, "--by", "line")
    assert by_line[f"main ({main});digest ({digest})_[i];mix ({mix})_[i]"] == 5
    assert collapsed(recording, "--by", "line", "--no-inline")[f"main ({main})"] == 5
    text = report(recording)
    assert re.search(r"62.5% +mix \(app\)\n", text)
    assert re.search(rf"mix \({mix}\) \(app\), inlined\n.*\n +main \({main}\) \(app\)\n", text)


def test_a_comparison_shows_inlined_functions_on_both_sides_or_on_neither(tmp_path, app):
    after = busy(tmp_path / "after.jfr", app, epoch=EPOCH + 60)
    same = report(after, "--diff", busy(tmp_path / "same.jfr", app), "--format", "collapsed")
    assert "main;digest_[i];mix_[i] 5 5" in same
    before = Script()
    before.samples(8, 0, "main")
    before = before.write(tmp_path / "before.jfr")
    assert report(after, "--diff", before, "--format", "collapsed") == "main 8 8\n"
    assert "left out, since the other recording has none" in report(after, "--diff", before)


def test_a_dump_of_part_of_a_chunk_keeps_each_samples_leaf(tmp_path, app):
    script, identity, addresses = PlacedScript(), build_id(app), bytes_of_main(app)
    for offset in range(90):
        script.sample(offset * 100 * MS, script.frame(app, identity, addresses[0], offset))
    (tmp_path / "repository").mkdir(0o700)
    whole = script.write(tmp_path / "repository/chunk-000000000001.jfr")
    span, part = ["--from", "3050ms", "--to", "6050ms"], tmp_path / "part.jfr"
    assert jfrprof("dump", tmp_path / "repository", *span, "-o", part).returncode == 0
    assert read_recording(part).events("jfrprof.LeafOffsets")[0].offsets == 30
    assert collapsed(part, "--by", "line") == collapsed(whole, "--by", "line", *span)


def symbolize(recording, *options):
    named = recording.with_name(f"named-{recording.name}")
    result = jfrprof("symbolize", recording, "-o", named, *options)
    assert result.returncode == 0, result.stderr
    return named, result.stderr


def test_a_symbolized_recording_needs_no_files(tmp_path, app):
    copy = Path(shutil.copy(app, tmp_path))
    recording = busy(tmp_path / "busy.jfr", copy)
    views = [], ["--by", "line"], ["--no-inline"]
    expected = [collapsed(recording, *view) for view in views]
    text = report(recording).partition("\n")[2]
    named, remarks = symbolize(recording)
    twice, _ = symbolize(named)
    copy.unlink()
    assert not remarks
    for path in named, twice:
        assert [collapsed(path, *view) for view in views] == expected
        assert report(path).partition("\n")[2] == text
    assert f"No names: app, build id {build_id(app)}" in symbolize(recording)[1]
    assert jfrprof("symbolize", recording, "-o", recording).returncode == 1


def test_symbolized_recordings_can_be_joined(tmp_path):
    parts = []
    for number, name in enumerate(["early", "late"]):
        script = Script(epoch=EPOCH + 60 * number)
        script.samples(3, 0, f"main;{name}")
        parts.append(symbolize(script.write(tmp_path / f"{name}.jfr"))[0])
    (tmp_path / "both.jfr").write_bytes(b"".join(part.read_bytes() for part in parts))
    leaves = [sample.functions[0] for sample in read_recording(tmp_path / "both.jfr").samples]
    assert sorted(leaves) == ["early"] * 3 + ["late"] * 3


def test_the_jdk_reads_a_symbolized_recording(tmp_path, app):
    recording = busy(tmp_path / "busy.jfr", app)
    before, after = read_recording(recording), read_recording(symbolize(recording)[0])
    expected = [(name, int(place.partition(":")[2])) for name, place in deepest(app)[2]]
    for event in *after.samples[:5], *after.events("jfrprof.FatalSignal"):
        frames = event.stackTrace.frames
        assert [(frame.method.name, frame.lineNumber) for frame in frames] == expected
        assert [frame.type for frame in frames] == ["Inlined", "Inlined", "Native"]
    assert [each.startTime for each in after.samples] == [each.startTime for each in before.samples]
    files = {Path(each.sourceFile).resolve() for each in after.events("jfrprof.Function")}
    assert files == {SOURCES / "nested.c"}
    view = jfr("view", "--width", "100", "hot-methods", after.path, newer=True)
    assert re.findall(r"app\.(\w+)\(\) +(\d+) ", view) == [("mix", "5"), ("main", "3")]


def test_pprof_lists_lines_and_has_addresses(tmp_path, app):
    start, offset, chain = deepest(app)
    report(busy(tmp_path / "busy.jfr", app), "-o", tmp_path / "out.pprof")
    pprof = "go", "tool", "pprof", "-sample_index=samples"
    line = chain[0][1].partition(":")[2]
    assert re.search(rf" 5 +5 +{line}:\t", run(*pprof, "-list", "mix", tmp_path / "out.pprof"))
    raw = run(*pprof, "-raw", tmp_path / "out.pprof")
    first_line = (SOURCES / "nested.c").read_text().partition(" long mix(")[0].count("\n") + 1
    assert re.search(rf"{start + offset:#x} M=1 mix \S+/nested.c:{line} s={first_line}\b", raw)
    assert re.search(r"\n +digest \S+ s=\d+\S*\n +main ", raw)


def test_second_format_recordings_keep_their_offsets():
    recording = TOP / "tests/fixtures/format-2/stripped.jfr"
    options = "--symbols", TOP / "tests/fixtures/format-1/stripped.debug", "--by", "line"
    callers = "main (stripped.c:3);outer (stripped.c:2)"
    assert collapsed(recording, *options) == {f"{callers};inner (stripped.c:1)": 3, callers: 1}
    assert read_recording(recording).events("jfrprof.LeafOffsets")[0].offsets == 4


def test_first_format_recordings_get_names_later(tmp_path):
    """The recording is of a stripped program, whose debug file is kept with it."""
    fixtures = TOP / "tests/fixtures/format-1"
    recording = Path(shutil.copy(fixtures / "stripped.jfr", tmp_path))
    options = "--symbols", fixtures / "stripped.debug"
    assert all("+0x" in stack for stack in collapsed(recording))
    named = collapsed(recording, *options)
    assert named == {"main;outer;inner": 3, "main;outer": 1}
    assert "has no offsets" in report(recording, *options, "--by", "line")
    symbolized, _ = symbolize(recording, *options)
    assert collapsed(symbolized) == named
    assert Counter(each.functions[0] for each in read_recording(symbolized).samples) == {
        "inner": 3,
        "outer": 1,
    }
