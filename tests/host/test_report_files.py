"""How `jfrprof report` treats its command line, its inputs and its output file."""

import contextlib
import gzip
import itertools
import os
import pty
import re
import resource
import signal
import subprocess

import pytest
from filled import dump, fill
from framework import built, jfrprof
from scripted import EPOCH, SECOND, Script, collapsed, parse_collapsed, report, shop

SAMPLES_BY_CHUNK = [320, 155, 25]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return shop().write(tmp_path_factory.mktemp("shop") / "shop.jfr")


@pytest.fixture(scope="module")
def chunks(recording):
    rest, chunks = recording.read_bytes(), []
    while rest:
        size = int.from_bytes(rest[8:16], "big")
        chunks.append(rest[:size])
        rest = rest[size:]
    assert len(chunks) == len(SAMPLES_BY_CHUNK)
    return chunks


@pytest.fixture
def read_bytes(tmp_path):
    """Reports on a file with these contents; gives its sample count and its warnings."""

    def read(*parts):
        (tmp_path / "in.jfr").write_bytes(b"".join(parts))
        result = jfrprof("report", tmp_path / "in.jfr", "--format", "collapsed")
        assert result.returncode == 0, result.stderr
        return parse_collapsed(result.stdout).total(), re.findall("warning: (.*)", result.stderr)

    return read


def refusal(*arguments, status=1, **options):
    result = jfrprof("report", *arguments, **options)
    assert result.returncode == status and not result.stdout
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


def test_several_files_equal_their_concatenation(recording, tmp_path):
    other = Script(epoch=EPOCH + 60)  # its keys mean other things than the first file's
    other.samples(7, 0, "start;elsewhere")
    other = other.write(tmp_path / "other.jfr")
    (tmp_path / "both.jfr").write_bytes(recording.read_bytes() + other.read_bytes())
    expected = collapsed(recording) + collapsed(other)
    assert collapsed(recording, other) == collapsed(tmp_path / "both.jfr") == expected


def test_a_chunk_that_comes_twice_counts_once(chunks, read_bytes):
    assert read_bytes(*chunks, chunks[2], chunks[0]) == (500, [])


@pytest.mark.parametrize("order", itertools.permutations(range(3)))
def test_overlapping_dumps_count_each_event_once(tmp_path, order):
    """One dump catches a chunk half-way, and another begins in the middle of one."""
    repository = tmp_path / "repository"
    command = f"{built('bin/jfrprof')} dump {repository} -o {tmp_path / 'early.jfr'} 2>/dev/null"
    fill(repository, seconds=30, actions=[f"17:{command}"])
    dumps = [tmp_path / "early.jfr", dump(repository, "--last=17s"), dump(repository, "--last=3s")]
    assert sum(collapsed(each).total() for each in dumps) > 30 * 11
    together = [dumps[i] for i in order]
    assert collapsed(*together) == collapsed(dump(repository))
    assert re.search(r"Overlap +\d+ events came more than once", report(*together))


def test_recordings_of_the_same_time_and_size_both_count(tmp_path):
    for name in "one", "two":
        script = Script()
        script.samples(3, 0 if name == "one" else 1000, name)
        script.write(tmp_path / name)
    assert collapsed(tmp_path / "one", tmp_path / "two") == {"one": 3, "two": 3}


def test_a_gzipped_file_or_pipe_is_read(recording, read_bytes):
    packed = gzip.compress(recording.read_bytes())
    assert read_bytes(packed) == (500, [])
    piped = report("-", "--format=collapsed", input=packed, text=False)
    assert parse_collapsed(piped.decode()).total() == 500


def test_a_gzipped_file_that_is_cut_gives_its_whole_chunks(chunks, read_bytes):
    samples, warnings = read_bytes(gzip.compress(chunks[0] + chunks[1], 0)[:-200])
    assert samples == 320 and len(warnings) == 1


def test_a_gzipped_file_that_is_damaged_or_endless_is_refused(recording, tmp_path):
    packed = gzip.compress(recording.read_bytes())
    (tmp_path / "damaged").write_bytes(packed[:-8] + bytes(8))
    assert "incorrect data check" in refusal(tmp_path / "damaged")
    (tmp_path / "endless").write_bytes(packed + gzip.compress(bytes(2**20)) * 100)
    assert "unpacks to over 100 times its size" in refusal(tmp_path / "endless")


def test_more_files_than_descriptors_are_read(chunks, tmp_path):
    start = int.from_bytes(chunks[2][32:40], "big")
    for i in range(600):
        moved = chunks[2][:32] + (start + i * 10 * SECOND).to_bytes(8, "big") + chunks[2][40:]
        (tmp_path / f"{i}.jfr").write_bytes(gzip.compress(moved, 1) if i % 2 else moved)

    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))

    assert collapsed(*tmp_path.iterdir(), preexec_fn=few_descriptors).total() == 600 * 25


def test_a_file_cut_by_one_byte_keeps_its_whole_flushes(tmp_path, read_bytes):
    script = Script()
    for second in range(5):
        script.samples(10, second * SECOND, "main")
        script.line("flush", (second + 1) * SECOND)
    samples, _ = read_bytes(script.write(tmp_path / "whole.jfr").read_bytes()[:-1])
    assert samples == 50


def test_pipe_is_read(recording):
    piped = report("-", "--format=collapsed", input=recording.read_bytes(), text=False)
    assert parse_collapsed(piped.decode()) == collapsed(recording)


@pytest.mark.parametrize("kept", [1, 30, 68, 500, -1])
def test_cut_file_yields_its_whole_chunks(chunks, read_bytes, kept):
    samples, warnings = read_bytes(chunks[0], chunks[1][:kept])
    assert samples == 320
    assert len(warnings) == 1 and f"at offset {len(chunks[0])}: " in warnings[0]


def test_chunks_after_a_cut_one_are_found(chunks, read_bytes):
    samples, warnings = read_bytes(chunks[0][:-700], chunks[1], chunks[2])
    assert samples == 180 and "at offset 0: " in warnings[0]


@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
@pytest.mark.parametrize("place", [0, 10, 100, -900])
def test_damaged_chunk_costs_only_itself(chunks, read_bytes, filler, place):
    damaged = chunks[1][:place] + filler * 400 + chunks[1][place + 400 :]
    samples, warnings = read_bytes(chunks[0], damaged, chunks[2])
    assert samples == 345
    assert len(warnings) == 1 and f"at offset {len(chunks[0])}: " in warnings[0]


def test_event_of_an_undeclared_type_is_skipped_with_a_warning(chunks, read_bytes):
    size = (len(chunks[0]) + 4).to_bytes(8, "big")
    samples, warnings = read_bytes(chunks[0][:8], size, chunks[0][16:], b"\x04\xff\x7f\x00")
    assert samples == 320 and "skipped 1 event of undeclared types" in warnings[0]


def test_unfinished_chunk_is_read_with_a_warning(chunks, read_bytes):
    samples, warnings = read_bytes(chunks[0][:64], b"\x07", chunks[0][65:])
    assert samples == 320 and "unfinished" in warnings[0]


def test_endless_damage_is_given_up(chunks, read_bytes):
    samples, warnings = read_bytes(chunks[0], chunks[1][:68] * 5000)
    assert samples == 320 and len(warnings) == 64 and "too many chunks" in warnings[-1]


def test_file_without_a_whole_chunk_fails(chunks, tmp_path):
    (tmp_path / "cut.jfr").write_bytes(chunks[0][:-1])
    result = jfrprof("report", tmp_path / "cut.jfr")
    assert result.returncode == 1 and "offset 0" in result.stderr
    assert "no whole chunk" in result.stderr


@pytest.mark.parametrize(
    "contents", [b"", b"FL", b"hello\n" * 99999, gzip.compress(b"hello")], ids=len
)
def test_other_file_gets_one_line(recording, tmp_path, contents):
    (tmp_path / "other").write_bytes(contents)
    assert "other is not a JFR recording" in refusal(recording, tmp_path / "other")


def test_missing_file_directory_and_endless_device_get_one_line(tmp_path):
    assert "No such file" in refusal(tmp_path / "absent.jfr")
    assert "jfrprof dump" in refusal(tmp_path)
    assert "not a JFR recording" in refusal("/dev/zero")


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["--view", "cpus"], "--view: 'cpus' is not a view"),
        (["--format", "svg"], "--format: 'svg' is not a format"),
        (["--pid", "1,x"], "--pid: "),
        (["--pid", ""], "--pid: "),
        (["--from", "10"], "--from: '10' is not a time"),
        (["--to", "25:00"], "--to: '25:00' is not a time"),
        (["--to", "2023-02-30 10:00"], "is not a time"),
        (["--top", "0"], "--top: "),
        (["--frobnicate"], "unknown option '--frobnicate'"),
        (["--view"], "no value for '--view'"),
        (["--view", "memory", "--format", "pprof"], "use --format text"),
        (["-o", "graph.svg"], "no format has the extension"),
        (["-o", "new.jfr"], "names a recording"),
    ],
)
def test_bad_option_is_refused_by_name(recording, tmp_path, arguments, complaint):
    assert complaint in refusal(recording, *arguments, status=2, cwd=tmp_path)


def test_backward_range_is_refused(recording):
    assert "--from must be earlier" in refusal(recording, "--from", "5s", "--to", "-6s")


@pytest.mark.parametrize(
    "name, start",
    [
        ("a.HTML", b"<!DOCTYPE html>"),
        ("a.folded", b"[truncated];memcpy 5\n"),
        ("a.collapsed", b"[truncated];memcpy 5\n"),
        ("a.pb.gz", b"\x1f\x8b"),
        ("a.pprof", b"\x1f\x8b"),
        ("a.txt", b"shop.jfr\n"),
    ],
)
def test_extension_picks_the_format(recording, tmp_path, name, start):
    assert report(recording.name, "-o", tmp_path / name, cwd=recording.parent) == ""
    assert (tmp_path / name).read_bytes().startswith(start)
    assert os.listdir(tmp_path) == [name]


def test_format_option_wins_over_the_extension(recording, tmp_path):
    report(recording, "-o", tmp_path / "a.html", "--format", "collapsed")
    assert parse_collapsed((tmp_path / "a.html").read_text()).total() == 500


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_output_never_replaces_a_recording(recording, tmp_path, link):
    copy = tmp_path / "copy"
    copy.write_bytes(recording.read_bytes())
    link(copy, tmp_path / "out.txt")
    for source in copy, recording:
        assert "would replace" in refusal(source, "-o", tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_bytes() == recording.read_bytes()


def test_failure_leaves_the_old_output(recording, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    output = tmp_path / "out.html"
    output.write_text("old")
    refusal("/dev/null", "-o", output)
    assert "File too large" in refusal(recording, "-o", output, preexec_fn=limit_file_size)
    assert output.read_text() == "old" and os.listdir(tmp_path) == ["out.html"]


def test_output_goes_through_a_symlink_and_stays_private(recording, tmp_path):
    (tmp_path / "real").touch(mode=0o600)
    (tmp_path / "link.txt").symlink_to("real")
    report(recording, "-o", tmp_path / "link.txt")
    assert (tmp_path / "link.txt").is_symlink() and "CPU time" in (tmp_path / "real").read_text()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_full_standard_output_is_an_error(recording):
    with open("/dev/full", "w") as full:
        result = jfrprof(
            "report", recording, capture_output=False, stdout=full, stderr=subprocess.PIPE
        )
    assert result.returncode == 1 and "No space left" in result.stderr


def test_progress_shows_on_a_terminal_once_work_takes_long(recording):
    """The pipe keeps the report waiting for as long as the test likes."""
    terminal, stderr = pty.openpty()
    command = [built("bin/jfrprof"), "report", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=stderr
    ) as process:
        process.stdin.write(recording.read_bytes() * 20)  # more than a pipe holds, so it has begun
        process.stdin.flush()
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.4)
    os.close(stderr)
    shown = b""
    with open(terminal, "rb", buffering=0) as screen, contextlib.suppress(OSError):
        while text := screen.read(4096):  # a terminal delivers in pieces, and ends with EIO
            shown += text
    assert re.match(rb"\rjfrprof: reading, +\d+%.*\r +\r", shown, re.DOTALL)


@pytest.mark.parametrize(
    "arguments", [["--format=collapsed"], ["--view=cpu"], ["--view=latency"], []]
)
def test_names_stay_text(tmp_path, arguments):
    """The names are patched into the file, so that no cleaning by the writer hides anything."""
    hostile = b"\x1b[2J\n\t;\xc2\x9b\xff\xe2\x80\xae%n"
    name = "N" * len(hostile)
    script = Script()
    script.samples(1, 0, ("main", name), (1, name, 1, name))
    script.on_thread("jfrprof.Latency", 0, "main", name=name, duration=SECOND)
    path = script.write(tmp_path / "names.jfr")
    path.write_bytes(path.read_bytes().replace(name.encode(), hostile))
    text = report(path, *arguments)
    assert text.replace("\n", "").isprintable()
    if arguments == ["--format=collapsed"]:
        assert text == r"main;\x1b[2J\x0a\x09:\u{9b}\xff\u{202e}%n 1" + "\n"
    else:
        assert r"\x1b[2J\x0a\x09;\u{9b}\xff\u{202e}%n" in text
