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
RULE_NONE, RULE_REGISTER = 0, 2


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


class Library:
    """/lib/x.so in a root of its own, stripped; its debug file is not installed yet."""

    def __init__(self, directory, *flags, source=SOURCE):
        self.root = directory / "root"
        self.cache = directory / "cache"
        self.path = self.root / "lib/x.so"
        self.debug = directory / "x.debug"
        self.path.parent.mkdir(parents=True)
        compiler = ["gcc", "-O2", "-fno-toplevel-reorder", "-shared", "-fPIC", "-nostdlib", *flags]
        run(*compiler, "-o", self.path, "-xc", "-", input=source)
        listing = re.findall(r"^(\w+) [tT] (\w+)$", run("nm", self.path), re.M)
        self.address = {name: int(address, 16) for address, name in listing}
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", run("readelf", "-n", self.path)))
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
        output = run(*tool, "/lib/x.so", f"{self.address[function] + 1:x}", env=environment)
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


def test_debug_frame_is_used_from_a_debug_file(tmp_path):
    """Reading this code would not tell where its frame is."""
    source = r"""__asm__(".cfi_sections .debug_frame; .text; odd: .cfi_startproc; "
        ".cfi_def_cfa %r12, 8; .skip 64; .cfi_endproc");"""
    library = Library(tmp_path, "-gz", source=source)
    assert library.look_up("odd")[0] == RULE_NONE
    library.install_debug_file(library.by_build_id())
    assert library.look_up("odd")[0] == RULE_REGISTER


def test_cfi_that_is_silent_about_a_frame_is_not_believed(tmp_path):
    source = """__asm__(".text; .cfi_startproc; sub $64, %rsp; and $-16, %rsp; inside: .skip 200, 0x90; "
        "mov %r10, %rsp; ret; .cfi_endproc");"""
    assert Library(tmp_path, source=source).look_up("inside")[0] == RULE_NONE


def test_a_stripped_go_program_keeps_its_names():
    program = built("tests/workloads/go_work")
    start, size = re.search(
        r"\.text +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program)
    ).groups()
    offsets = [f"{at:x}" for at in range(int(start, 16), int(start, 16) + int(size, 16), 64)]
    names = run(built("tests/tools/symbolize"), program, *offsets).split()
    assert {"main.grow", "runtime.mallocgc"} <= set(names)
