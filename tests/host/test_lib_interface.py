"""What programs are compiled and linked against, and so can never change."""

import re

import pytest
from framework import TOP, built
from mock_device import output_of

INCLUDE = f"-I{TOP}/userspace/lib/include"
API = {
    "jfrprof_arena_allocated",
    "jfrprof_arena_reset",
    "jfrprof_arena_set_buffer",
    "jfrprof_scope_begin",
    "jfrprof_scope_close",
    "jfrprof_scope_end",
    "jfrprof_scope_gate",
    "jfrprof_scope_open",
}
MALLOC_FAMILY = {
    *"malloc calloc realloc reallocarray aligned_alloc memalign posix_memalign".split(),
    *"valloc pvalloc free cfree free_sized free_aligned_sized".split(),
}
PROGRAM = """
#include <jfrprof.h>
#include <jfrprof.h>

typedef char scope_size[sizeof(struct jfrprof_scope) == 136 ? 1 : -1];
typedef char name_offset[offsetof(struct jfrprof_scope, name) == 8 ? 1 : -1];
typedef char arena_size[sizeof(struct jfrprof_arena) == 512 ? 1 : -1];
typedef char gate_size[sizeof(jfrprof_scope_gate) == 16 ? 1 : -1];
typedef char idle_offset[offsetof(struct jfrprof_scope_gate, idle_generation) == 8 ? 1 : -1];

int main(int argc, char **argv)
{
    static struct jfrprof_arena arena;
    struct jfrprof_scope scope = jfrprof_scope_begin("explicit");
    JFRPROF_SCOPE(argv[0]); JFRPROF_SCOPE("on the same line");

    for (; argc > 1; argc--) {
        JFRPROF_SCOPE("nested");
    }
    jfrprof_arena_reset(&arena);
    jfrprof_scope_end(&scope);
    return 0;
}
"""
STRICT = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wundef -Wredundant-decls -Werror".split()


def exported(*arguments):
    lines = output_of("nm", "--defined-only", "--extern-only", *arguments).splitlines()
    return {words[2] for words in map(str.split, lines) if len(words) == 3 and words[1] != "A"}


def test_shared_library_exports_only_its_versioned_interface():
    library = built("lib/libjfrprof.so")
    assert exported("-D", library) == {f"{name}@@JFRPROF_1" for name in API}
    assert "[libjfrprof.so.1]" in output_of("readelf", "-d", library)


def test_static_library_exports_only_its_interface():
    assert exported(built("lib/libjfrprof.a")) == API


def test_interposer_exports_the_malloc_family_and_all_of_libstdcxxs_operators():
    runtime = output_of("g++", "-print-file-name=libstdc++.so").strip()
    names = {name.split("@")[0] for name in exported("-D", runtime)}
    operators = {name for name in names if name.startswith(("_Znw", "_Zna", "_Zdl", "_Zda"))}
    assert exported("-D", built("lib/libjfrprof-malloc.so")) == MALLOC_FAMILY | operators


@pytest.mark.parametrize("name", ["libjfrprof.so", "libjfrprof-malloc.so"])
def test_library_needs_only_libc_and_no_recent_one(name):
    lines = output_of("readelf", "-d", built(f"lib/{name}")).splitlines()
    assert {line.split()[-1] for line in lines if "NEEDED" in line} == {"[libc.so.6]"}
    versions = re.findall(r"@GLIBC_2\.(\d+)", output_of("nm", "-Du", built(f"lib/{name}")))
    assert max(map(int, versions)) <= 17


@pytest.mark.parametrize("standard", ["c99", "c11", "c17", "c++11", "c++17", "c++20"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_header_compiles_cleanly(compiler, standard):
    language = ["-xc++", "-Wold-style-cast"] if "+" in standard else ["-xc"]
    for level in ["-O0", "-Og", "-O2"]:
        flags = [f"-std={standard}", level, INCLUDE, *STRICT, *language]
        assert "jfrprof_scope_open" in output_of(compiler, *flags, "-S", "-o-", "-", input=PROGRAM)


@pytest.mark.parametrize("flags", [["-pie"], ["-static"]])
def test_static_library_links_and_runs(tmp_path, flags):
    inputs = ["-xc", "-", "-xnone", built("lib/libjfrprof.a")]
    output_of("gcc", *flags, INCLUDE, *inputs, "-o", tmp_path / "a", input=PROGRAM)
    assert output_of(tmp_path / "a", "argument") == ""
