"""libjfrprof-malloc leaves the program that it is loaded into as it was."""

import os
import shutil
from collections import Counter

import pytest
from framework import TOP, built
from mock_device import Alloc, Device, output_of, unfreed

ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
FAMILY_SOURCE = TOP / "tests/workloads/heap/heap_family.cpp"
CXX = ["g++", "-std=c++17", "-fno-builtin", "-O1"]


@pytest.fixture
def device(tmp_path):
    """Samples every block."""
    device = Device(tmp_path)
    device.set(1)
    return device


def assert_unchanged(device, *command, **how):
    assert device.run(*command, **how) == device.run(*command, preload=False, **how)
    return device.take()


def family_blocks(calls):
    return [call for call in calls if isinstance(call, Alloc) and 100_000 < call.size < 102_000]


def assert_family_counted_once(calls, times=1):
    assert list(Counter(a.size for a in family_blocks(calls)).values()) == [times] * 21
    assert not family_blocks(unfreed(calls))


@pytest.mark.parametrize("allocator", ALLOCATORS.values(), ids=ALLOCATORS)
def test_every_function_is_unchanged_and_counted_once(device, allocator):
    if allocator:
        assert allocator in device.run("cat", "/proc/self/maps", allocator=allocator)
        device.take()
    program = built("tests/workloads/heap_family")
    assert_family_counted_once(assert_unchanged(device, program, allocator=allocator))


@pytest.mark.parametrize("allocator", ALLOCATORS.values(), ids=ALLOCATORS)
def test_fast_paths_are_unchanged_with_no_module(allocator):
    def run(*preload):
        environment = {**os.environ, "LD_PRELOAD": " ".join(map(str, preload))}
        return output_of(built("tests/workloads/heap_family"), env=environment)

    assert run(built("lib/libjfrprof-malloc.so"), allocator) == run(allocator)


def test_kinds_name_the_function_called(device):
    device.run(built("tests/workloads/heap_family"))
    kinds = [a.kind for a in family_blocks(device.take())]
    assert kinds[:10] == ["malloc", "calloc"] + ["realloc"] * 3 + ["aligned"] * 4 + ["new"]


@pytest.mark.parametrize(
    "case", ["early", "small_stack", "fork_with_threads", "cancelled", "lowest_descriptor"]
)
def test_hard_place(device, case):
    calls = assert_unchanged(device, built("tests/workloads/heap_hard_places"), case)
    assert any(isinstance(call, Alloc) and call.size == 77777 for call in calls)
    assert not [a for a in unfreed(calls) if a.size == 77777]


def test_allocating_signal_handler(device):
    device.set(20_000)
    calls = assert_unchanged(device, built("tests/workloads/heap_hard_places"), "signals")
    assert any(isinstance(call, Alloc) and call.size == 500 for call in calls)
    assert not [a for a in unfreed(calls) if a.size in (100, 500)]


def test_cxx_plugin_in_a_c_program(device, tmp_path):
    plugin = tmp_path / "plugin.so"
    output_of(*CXX, "-shared", "-fPIC", FAMILY_SOURCE, "-o", plugin)
    calls = assert_unchanged(device, built("tests/workloads/heap_hard_places"), "plugins", plugin)
    assert_family_counted_once(calls, times=2)


def test_plugin_with_its_own_cxx_runtime_and_the_old_hash_table(device, tmp_path):
    flags = ["-shared", "-fPIC", "-static-libstdc++", "-Wl,--hash-style=sysv"]
    output_of(*CXX, *flags, FAMILY_SOURCE, "-o", tmp_path / "plugin.so")
    command = [built("tests/workloads/heap_hard_places"), "plugins", tmp_path / "plugin.so"]
    # Keeping such a plugin loaded takes a dlopen(), which clears a pending dlerror() once.
    assert device.run(*command).replace("is lost", "is kept", 1) == output_of(*command)
    assert_family_counted_once(device.take(), times=2)


def test_many_plugins_with_thread_local_storage(device, tmp_path):
    source = "static __thread char data[5000]; int use_everything(void) { return data[9]++; }"
    plugins = [tmp_path / f"plugin{number}.so" for number in range(100)]
    output_of("gcc", "-shared", "-fPIC", "-xc", "-", "-o", plugins[0], input=source)
    for copy in plugins[1:]:
        shutil.copy(plugins[0], copy)
    calls = assert_unchanged(device, built("tests/workloads/heap_hard_places"), "plugins", *plugins)
    assert sum(isinstance(call, Alloc) and call.size == 5000 for call in calls) == 200


OWN_OPERATORS = """
#include <cstdio>
#include <cstdlib>
void *operator new(size_t size) { printf("new %zu\\n", size); return malloc(size); }
void operator delete(void *block) noexcept { puts("delete"); free(block); }
"""
OWN_MALLOC = """
#include <cstdio>
extern "C" void *__libc_malloc(size_t), __libc_free(void *);
static size_t last;
extern "C" void *malloc(size_t size) { last = size; return __libc_malloc(size); }
extern "C" void free(void *block) { if (last == 4444) last = 0, puts("own"); __libc_free(block); }
"""
USE_NEW = "int main() { operator delete[](operator new[](4444), size_t(4444)); }"


@pytest.mark.parametrize(
    "own, sampled", [(OWN_OPERATORS, 1), (OWN_MALLOC, 0)], ids=["new", "malloc"]
)
def test_replacements_in_the_program_still_get_every_call(device, tmp_path, own, sampled):
    output_of(*CXX, "-O0", "-xc++", "-", "-o", tmp_path / "own", input=own + USE_NEW)
    assert output_of(tmp_path / "own")
    calls = assert_unchanged(device, tmp_path / "own")
    assert sum(isinstance(call, Alloc) and call.size == 4444 for call in calls) == sampled


WEAK_NEW = """
void *_Znwm(unsigned long) __attribute__((weak)), _ZdlPv(void *) __attribute__((weak));
int main(void) { if (_Znwm) _ZdlPv(_Znwm(4444)); }
"""


def test_weak_reference_to_new_with_no_cxx_runtime(device, tmp_path):
    output_of("gcc", "-fPIC", "-xc", "-", "-o", tmp_path / "weak", input=WEAK_NEW)
    calls = assert_unchanged(device, tmp_path / "weak")
    assert [call.size for call in calls if isinstance(call, Alloc)] == [4444]
    assert not unfreed(calls)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_program_built_with_a_sanitizer(device, tmp_path, monkeypatch, sanitizer):
    source = "#include <cstddef>\n" + USE_NEW
    output_of(
        *CXX, "-O0", f"-fsanitize={sanitizer}", "-xc++", "-", "-o", tmp_path / "a", input=source
    )
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    calls = assert_unchanged(device, tmp_path / "a")
    assert sum(isinstance(call, Alloc) and call.size == 4444 for call in calls) == 1


MUSL_FAMILY = """
#define _GNU_SOURCE
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
int main(void) {
    void *blocks[] = { malloc(100001), calloc(2, 50001), realloc(malloc(9), 100003),
        reallocarray(NULL, 4, 25001), aligned_alloc(64, 100032), memalign(64, 100006),
        valloc(100007), NULL };
    printf("%d\\n", posix_memalign(&blocks[7], 64, 100008));
    for (int i = 0; i < 8; i++) printf("%d\\n", malloc_usable_size(blocks[i]) > 100000), free(blocks[i]);
}
"""


def test_musl_program_is_unchanged_and_each_block_counted_once(device, tmp_path):
    program = tmp_path / "musl"
    output_of("musl-gcc", "-fno-builtin", "-xc", "-", "-o", program, input=MUSL_FAMILY)
    calls = assert_unchanged(device, program)
    assert list(Counter(a.size for a in family_blocks(calls)).values()) == [1] * 8
    assert not family_blocks(unfreed(calls))
