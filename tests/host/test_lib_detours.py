"""libjfrprof-malloc sees the frees that go around a preloaded free(), or says that it did not."""

import pytest
from framework import TOP, built
from mock_device import Alloc, Device, Free, Query, output_of, unfreed

SOURCE = TOP / "tests/workloads/heap/heap_detours.c"
BLOCK, KEPT = 100_001, 1 << 20
JEMALLOC, TCMALLOC, MIMALLOC = "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"
OWN_MALLOC, MALLOC_AHEAD = 4, 8


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("detours")

    def build(name, *flags):
        output_of(
            "gcc", "-O1", "-D_GNU_SOURCE", "-fno-builtin", SOURCE, *flags, "-o", directory / name
        )

    build("plugin.so", "-DPLUGIN", "-shared", "-fPIC")
    build("pool.so", "-DPOOL", "-shared", "-fPIC")
    build("lazy", "-Wl,-rpath,$ORIGIN,-z,lazy")
    build("sealed", "-Wl,-rpath,$ORIGIN,-z,now,-z,relro", "-fno-plt")
    return directory


@pytest.fixture
def device(tmp_path):
    """Samples every block."""
    device = Device(tmp_path)
    device.set(1)
    return device


def sizes(calls):
    return [call.size for call in calls if isinstance(call, Alloc) and call.size in (BLOCK, KEPT)]


@pytest.mark.parametrize("program", ["lazy", "sealed"])
@pytest.mark.parametrize(
    "allocator, how",
    [
        ("", "__libc_free"),
        ("", "handle libc.so.6 free"),
        (JEMALLOC, "sdallocx"),
        (JEMALLOC, f"handle {JEMALLOC} free"),
        (TCMALLOC, "tc_free"),
        (TCMALLOC, f"handle {TCMALLOC} tc_delete"),
        (MIMALLOC, "mi_heap"),
        (MIMALLOC, f"handle {MIMALLOC} mi_free"),
    ],
)
def test_free_is_seen(device, programs, program, allocator, how):
    device.run(programs / program, *how.split(), allocator=allocator)
    calls = device.take()
    assert sizes(calls) == [BLOCK] * 20 + [KEPT]
    assert sizes(unfreed(calls)) == [KEPT]
    assert not [call for call in calls if isinstance(call, Free) and call.unseen]


def test_deeply_bound_plugin_has_its_frees_and_its_blocks_seen(device, programs):
    device.run(programs / "lazy", "deep", programs / "plugin.so")
    calls = device.take()
    assert sizes(calls) == [KEPT] + [BLOCK] * 20 + [KEPT]
    assert sizes(unfreed(calls)) == [KEPT, KEPT]
    assert not [call for call in calls if isinstance(call, Free) and call.unseen]


def test_library_between_ours_and_libc_has_each_block_counted_once(device, programs):
    device.run(programs / "lazy", "handle", "libc.so.6", "free", allocator=programs / "pool.so")
    calls = device.take()
    assert sizes(calls) == [BLOCK] * 20 + [KEPT] and sizes(unfreed(calls)) == [KEPT]


def test_address_that_is_given_out_again_proves_an_unseen_free(device, programs):
    pool = programs / "pool.so"
    device.run(programs / "lazy", "handle", pool, "pool_release", allocator=pool)
    assert sum(call.unseen for call in device.take(Free)) == 19


@pytest.mark.parametrize("allocator", ["", JEMALLOC, TCMALLOC, MIMALLOC])
def test_program_that_probes_finds_what_it_finds_without_us(device, programs, allocator):
    found = device.run(programs / "lazy", "probe", allocator=allocator)
    assert found == device.run(programs / "lazy", "probe", allocator=allocator, preload=False)
    assert found.startswith("1 1 0" if allocator == JEMALLOC else "0 0") and found.endswith("1 1\n")


def test_mappings_keep_their_protection(device):
    def mappings(**how):
        lines = device.run("cat", "/proc/self/maps", allocator=JEMALLOC, **how).splitlines()
        rows = (line.split() for line in lines if "/libc.so" in line or "/libjemalloc" in line)
        return sorted((row[5], row[2], row[1]) for row in rows)

    assert mappings() == mappings(preload=False) != []


def test_library_says_when_calls_go_around_it(device, tmp_path):
    def flags(*command, before=""):
        environment = device.environment()
        environment["LD_PRELOAD"] = f"{before} {environment['LD_PRELOAD']}"
        output_of(*command, cwd=device.directory, env=environment)
        return {query.library & (OWN_MALLOC | MALLOC_AHEAD) for query in device.take(Query)}

    source = TOP / "tests/workloads/heap/resident_steps.c"
    output_of("gcc", source, "-l:libjemalloc_pic.a", "-lm", "-o", tmp_path / "linked")
    plain = built("tests/workloads/resident_steps")
    assert flags(plain, "rest", 0) == {0}
    assert flags(plain, "rest", 0, before=JEMALLOC) == {MALLOC_AHEAD}
    assert flags(tmp_path / "linked", "rest", 0) == {OWN_MALLOC}
