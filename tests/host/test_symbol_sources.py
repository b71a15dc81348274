"""Where names and rules are found, with files that binutils prepares."""

import http.server
import os
import re
import shutil
import subprocess
import threading

import pytest

from framework import built

SOURCE = """
__attribute__((noipa)) int exported(int x) { return x + 1; }
__attribute__((noipa)) static int hidden(int x) { return x * 7; }
__attribute__((noipa)) static int neighbour(int x) { return x * 9; }
__attribute__((noipa)) int entry(int x) { return hidden(x) + neighbour(x) + exported(x); }
extern int __entry_alias(int) __attribute__((alias("entry")));
"""
RULE_NONE, RULE_SP, RULE_REGISTER = 0, 1, 2


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


class Library:
    """/lib/x.so in a root of its own, stripped; its debug file is not installed yet."""

    def __init__(self, directory, *flags, source=SOURCE, strip=True):
        self.root = directory / "root"
        self.cache = directory / "cache"
        self.path = self.root / "lib/x.so"
        self.debug = directory / "x.debug"
        self.path.parent.mkdir(parents=True)
        compiler = ["gcc", "-O2", "-fno-toplevel-reorder", "-shared", "-fPIC", "-nostdlib", *flags]
        run(*compiler, "-o", self.path, "-xc", "-", input=source)
        listing = re.findall(r"^(\w+) [tT] (\w+)$", run("nm", self.path), re.M)
        self.address = {name: int(address, 16) for address, name in listing}
        code = re.search(r"LOAD +(\w+) (\w+) .* R E ", run("readelf", "-lW", self.path))
        self.address_to_offset = int(code[1], 16) - int(code[2], 16)
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", run("readelf", "-n", self.path)))
        if strip:
            run("objcopy", "--only-keep-debug", self.path, self.debug)
            run("strip", self.path)

    def by_build_id(self):
        return self.root / f"usr/lib/debug/.build-id/{self.build_id[:2]}/{self.build_id[2:]}.debug"

    def install_debug_file(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.debug, path)

    def look_up(self, function, *options, **variables):
        """The kind of rule and the name, one byte into the function."""
        environment = {"DEBUGINFOD_CACHE_PATH": str(self.cache), **variables}
        tool = [built("tests/tools/symbolize"), *options, "--root", self.root]
        offset = self.address[function] + self.address_to_offset + 1
        output = run(*tool, "/lib/x.so", f"{offset:x}", env=environment)
        figures, answer = output.splitlines()
        assert f"build_id={self.build_id} " in figures
        kind, name = answer.split(" ", 1)
        return int(kind), name

    def name(self, function, *options, **variables):
        return self.look_up(function, *options, **variables)[1]


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path)


@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["64", "32"])
def test_stripped_functions_stay_apart_and_borrow_no_name(tmp_path, flags):
    library = Library(tmp_path, *flags)
    assert library.name("exported") == "exported"
    for function in ("hidden", "neighbour"):
        assert library.name(function) == f"x.so+{library.address[function]:#x}"


def test_the_plainest_alias_is_chosen(library):
    assert library.name("entry") == "entry"


def test_a_debug_file_is_found_by_build_id_in_the_targets_root(library):
    library.install_debug_file(library.by_build_id())
    assert library.name("hidden") == "hidden"


def test_another_builds_debug_file_is_ignored(library, tmp_path):
    Library(tmp_path / "other", "-O1").install_debug_file(library.by_build_id())
    assert library.name("hidden").startswith("x.so+")


def test_a_link_out_of_the_root_and_a_fifo_are_ignored(library):
    place = library.by_build_id()
    place.parent.mkdir(parents=True)
    place.symlink_to(library.debug)
    assert library.name("hidden").startswith("x.so+")
    place.unlink()
    os.mkfifo(place)
    assert library.name("hidden").startswith("x.so+")


@pytest.mark.parametrize("directory", ["lib", "lib/.debug", "usr/lib/debug/lib"])
def test_a_debug_link_is_followed_while_its_checksum_holds(tmp_path, directory):
    library = Library(tmp_path, "-Wl,--build-id=none")
    run("objcopy", f"--add-gnu-debuglink={library.debug}", library.path)
    library.install_debug_file(library.root / directory / "x.debug")
    assert library.name("hidden") == "hidden"
    with open(library.root / directory / "x.debug", "ab") as debug_file:
        debug_file.write(b"changed")
    assert library.name("hidden").startswith("x.so+")


def test_gnu_debugdata_adds_to_the_exported_names(library):
    run("objcopy", "--strip-all", "--keep-symbol=hidden", library.debug)
    run("xz", library.debug)
    run("objcopy", f"--add-section=.gnu_debugdata={library.debug}.xz", library.path)
    assert [library.name("hidden"), library.name("exported")] == ["hidden", "exported"]


def test_a_download_is_used_without_a_home(library):
    """As in a systemd unit. libdebuginfod then keeps its cache in /, so that is a new one here."""
    library.install_debug_file(library.root / f"server/buildid/{library.build_id}/debuginfo")
    shutil.copy(built("tests/tools/symbolize"), library.root)
    script = """
        for shared in /usr /proc /lib64 /lib/x86_64-linux-gnu; do
            mkdir ".$shared"
            mount --rbind "$shared" ".$shared"
        done
        /usr/sbin/chroot . /symbolize --fetch /lib/x.so "$0"
    """
    command = ["unshare", "--map-root-user", "--mount", "sh", "-ec", script]
    environment = {"DEBUGINFOD_URLS": "file:///server"}
    output = run(*command, f"{library.address['hidden']:x}", cwd=library.root, env=environment)
    assert output.split()[-1] == "hidden"


def test_debuginfod_is_asked_only_on_request(library):
    requests = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", library.debug.stat().st_size)
            self.end_headers()
            self.wfile.write(library.debug.read_bytes())

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert library.name("hidden", DEBUGINFOD_URLS=url).startswith("x.so+") and not requests
        assert library.name("hidden", "--fetch", DEBUGINFOD_URLS=url) == "hidden"
        server.shutdown()
    assert library.name("hidden", "--fetch", DEBUGINFOD_URLS=url) == "hidden", "from the cache"
    assert requests == [f"/buildid/{library.build_id}/debuginfo"]


@pytest.mark.parametrize("compression", ["zlib", "zstd"])
def test_debug_frame_is_used_from_a_debug_file(tmp_path, compression):
    """Reading this code would not tell where its frame is."""
    source = r"""__asm__(".cfi_sections .debug_frame; .text; odd: .cfi_startproc; "
        ".cfi_def_cfa %r12, 8; .rept 64; .byte 0; .cfi_def_cfa_offset 8; .endr; .cfi_endproc");"""
    library = Library(tmp_path, source=source)
    run("objcopy", f"--compress-debug-sections={compression}", library.debug)
    assert compression.upper() in run("readelf", "-t", library.debug)
    assert library.look_up("odd")[0] == RULE_NONE
    library.install_debug_file(library.by_build_id())
    assert library.look_up("odd")[0] == RULE_REGISTER


def test_the_cfi_of_dropped_functions_is_not_given_to_live_code(tmp_path):
    """gold leaves it at their offsets in the dropped section, and puts code at low addresses."""
    dropped = ".cfi_startproc; .cfi_def_cfa %r12, 8; .skip {}; .cfi_endproc; "
    source = f"""__asm__(".cfi_sections .debug_frame; .section .text.unused, \\"ax\\"; "
        "{dropped.format(32)}{dropped.format(8192)}"
        ".text; .globl live; live: .cfi_startproc; .skip 16384, 0x90; ret; .cfi_endproc");"""
    library = Library(tmp_path, "-fuse-ld=gold", "-Wl,--gc-sections", source=source)
    library.install_debug_file(library.by_build_id())
    assert library.address["live"] < 8192
    assert library.look_up("live") == (RULE_SP, "live")


def twins(*names):
    return "".join(f"int {name}(int x) {{ return x * 7 + 3; }}" for name in names)


@pytest.mark.parametrize(
    "linker, names, shown",
    [
        ("lld", ["idle", "working"], "idle (or working)"),
        ("lld", ["idle", "working", "waiting"], "idle (or others)"),
        ("mold", ["_ZN1a3getEv", "_ZN1b4sizeEv"], "a::get (or b::size)"),
        ("lld", ["_ZN1aC1Ev", "_ZN1aC2Ev"], "a::a"),
    ],
)
def test_a_name_says_when_it_stands_for_several_functions(tmp_path, linker, names, shown):
    flags = f"-fuse-ld={linker}", "-ffunction-sections", "-fno-ipa-icf", "-Wl,--icf=all"
    library = Library(tmp_path, *flags, "-fvisibility=protected", source=twins(*names))
    library.install_debug_file(library.by_build_id())
    assert len({library.address[name] for name in names}) == 1
    assert library.name(names[-1]) == shown


@pytest.mark.parametrize("library", ["libc.so.6", "libtcmalloc_minimal.so.4"])
def test_the_aliases_of_an_allocator_are_not_taken_for_other_functions(library):
    path = os.path.realpath(f"/usr/lib/x86_64-linux-gnu/{library}")
    addresses = dict(map(reversed, re.findall(r"^(\w+) \w (\w+)", run("nm", "-D", path), re.M)))
    output = run(built("tests/tools/symbolize"), path, addresses["malloc"], addresses["free"])
    assert [line.split(" ", 1)[1] for line in output.splitlines()[1:]] == ["malloc", "free"]


def test_a_file_with_more_sections_than_its_header_can_count_has_names(tmp_path):
    source = r"""__asm__(".macro function; .section code\\@, \"ax\"; .type f\\@, @function; "
        "f\\@: push %rbx; pop %rbx; ret; .size f\\@, 3; .endm; .rept 66000; function; .endr");"""
    library = Library(tmp_path, "-fuse-ld=gold", source=source, strip=False)
    assert re.search(r"section headers: +0 \(66", run("readelf", "-h", library.path))
    assert library.look_up("f65999") == (RULE_SP, "f65999")


def test_cfi_that_is_silent_about_a_frame_is_not_believed(tmp_path):
    source = """__asm__(".text; .cfi_startproc; sub $64, %rsp; and $-16, %rsp; inside: .skip 200, 0x90; "
        "mov %r10, %rsp; ret; .cfi_endproc");"""
    assert Library(tmp_path, source=source).look_up("inside")[0] == RULE_NONE


FRAME = "push %rbp; mov %rsp, %rbp"
LEAVE = "pop %rbp; ret; int3"
# In each, the code at `asked` follows a call and can prove its frame only beyond another such call.
CALLERS_WITHOUT_CFI = {
    "the callee is first reached by a tail call": f"""
        {FRAME}; pop %rbp; jmp callee; int3
        callee: {FRAME}; call *%rdi; {LEAVE}
        {FRAME}; call callee; asked: call callee; call callee; {LEAVE}""",
    "one of many calls through the PLT looks final": f"""
        {FRAME}; call puts@plt
        .rept 300; {FRAME}; call puts@plt; {LEAVE}; .endr
        {FRAME}; call far; call far; call puts@plt; asked: call puts@plt; {LEAVE}
        .fill 5 << 20, 1, 0xcc
        far: {FRAME}; {LEAVE}""",
}


@pytest.mark.parametrize("case", CALLERS_WITHOUT_CFI)
def test_code_without_cfi_has_a_rule_between_calls_that_return(tmp_path, case):
    (tmp_path / "x.s").write_text(CALLERS_WITHOUT_CFI[case] + "\n")
    run("gcc", "-shared", "-nostdlib", "x.s", "-o", "x.so", cwd=tmp_path)
    asked = re.search(r"(\w+) t asked", run("nm", tmp_path / "x.so"))[1]
    run("strip", tmp_path / "x.so")
    answer = run(built("tests/tools/symbolize"), tmp_path / "x.so", asked).splitlines()[1]
    assert int(answer.split()[0]) == RULE_REGISTER


def test_the_first_function_of_a_go_program_is_not_named_for_the_start_of_its_code():
    program = built("tests/workloads/hot_call")
    address, offset = re.search(
        r"\.text +\w+ +(\w+) (\w+)", run("readelf", "-SW", program)
    ).groups()
    (name,) = re.findall(rf"^{address} T (\S+)", run("nm", program), re.M)
    assert run(built("tests/tools/symbolize"), program, offset).split()[-1] == name


def test_a_stripped_go_program_keeps_its_names():
    program = built("tests/workloads/go_work")
    start, size = re.search(
        r"\.text +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program)
    ).groups()
    offsets = [f"{at:x}" for at in range(int(start, 16), int(start, 16) + int(size, 16), 64)]
    names = run(built("tests/tools/symbolize"), program, *offsets).split()
    assert {"main.grow", "runtime.mallocgc"} <= set(names)
