"""tests/layout, on a small tree that is in order until a fault is planted in it."""

import subprocess

import pytest

from framework import TOP

TREE = {
    "uapi/jfrprof.h": "#define JFRPROF_IOC_STOP 1",
    "kmod/main.c": '#include "core/ring.h"\nint ring(void); int start(void) { return ring(); }',
    "kmod/device.h": "",
    "kmod/core/ring.h": '#include "../../uapi/jfrprof.h"',
    "kmod/core/ring.c": "int ring(void) { return 0; }",
    "kmod/track/space.h": "",
    "kmod/arch/x86_64/registers.h": '#include "core/ring.h"\n#define AX regs->ax',
    "userspace/cli/main.c": '#include "base/map.h"\nint a(void); int main(void) { return a(); }',
    "userspace/base/map.h": "/* JFRPROF_IOC_STOP and rdtsc are only words here. */",
    "userspace/base/a.c": "int b(void); int a(void) { return b(); }",
    "userspace/base/b.c": "int c(void); int b(void) { return c(); }",
    "userspace/base/c.c": "int c(void) { return 0; }",
    "userspace/base/page.h": '__asm__(".pushsection .rodata");\n#define FENCE asm volatile("")',
    "userspace/source/module.h": "#define STOP JFRPROF_IOC_STOP",
    "userspace/recorder/recorder.h": '#include "jfr/write/writer.h"',
    "userspace/features/heap/heap.h": '#include "recorder/recorder.h"',
    "userspace/jfr/write/writer.h": "",
    "userspace/lib/include/jfrprof.h": "#define STOP JFRPROF_IOC_STOP",
}


@pytest.fixture
def faults(tmp_path):
    def check(planted):
        for name, text in {**TREE, **planted}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        for top, build in ("kmod", "build/kmod/6.12"), ("userspace", "build/obj"):
            for source in (tmp_path / top).rglob("*.c"):
                built = tmp_path / build / source.relative_to(tmp_path).with_suffix(".o")
                built.parent.mkdir(parents=True, exist_ok=True)
                subprocess.run(["cc", f"-I{tmp_path / top}", "-c", source, "-o", built], check=True)
        result = subprocess.run([TOP / "tests/layout", tmp_path], capture_output=True, text=True)
        assert result.returncode == bool(result.stderr)
        return result.stderr.splitlines()

    return check


def test_a_tree_in_order_passes(faults):
    assert faults({}) == []


@pytest.mark.parametrize(
    "file, include, header",
    [
        ("kmod/core/x.h", '"../device.h"', "kmod/device.h"),
        ("kmod/arch/x86_64/x.h", '"track/space.h"', "kmod/track/space.h"),
        ("userspace/recorder/x.h", '"features/heap/heap.h"', "userspace/features/heap/heap.h"),
        ("userspace/report/load/x.h", "<recorder/recorder.h>", "userspace/recorder/recorder.h"),
        ("userspace/symbols/elf/x.h", '"jfr/write/writer.h"', "userspace/jfr/write/writer.h"),
        ("userspace/jfr/x.h", '"write/writer.h"', "userspace/jfr/write/writer.h"),
        ("userspace/cli/x.h", "<jfrprof.h>", "userspace/lib/include/jfrprof.h"),
    ],
)
def test_a_backward_include_is_named(faults, file, include, header):
    (fault,) = faults({file: f"/*\n */\n#include {include}"})
    assert fault.startswith(f"{file}:3: ") and fault.endswith(f"may not include {header}")


def test_a_new_folder_needs_a_row(faults):
    (fault,) = faults({"kmod/extras/x.h": ""})
    assert "kmod/extras/x.h: its folder has no row" in fault


def test_a_cycle_in_the_tool_is_named_with_its_symbols(faults):
    found = faults({"userspace/base/c.c": "int a(void); int c(void) { return a(); }"})
    assert {line.strip() for line in found if " uses " in line} == {
        f"userspace/base/{user}.c uses {used} of userspace/base/{used}.c"
        for user, used in ("ab", "bc", "ca")
    }


def test_a_cycle_in_the_module_is_named(faults):
    found = faults({"kmod/core/ring.c": "int start(void); int ring(void) { return start(); }"})
    assert "\tkmod/core/ring.c uses start of kmod/main.c" in found


def test_the_21st_c_file_is_one_too_many(faults):
    assert faults({f"tests/tools/{number}.c": "" for number in range(20)}) == []
    assert faults({"tests/tools/20.c": ""}) == ["tests/tools/: 21 C files, where 20 are allowed"]


def test_an_ioctl_number_outside_source_and_lib_is_named(faults):
    (fault,) = faults({"userspace/recorder/x.h": "#define STOP JFRPROF_IOC_STOP"})
    assert fault.startswith("userspace/recorder/x.h:1: JFRPROF_IOC_STOP belongs in")


@pytest.mark.parametrize(
    "code",
    ['asm volatile("pause");', 'asm("mov %rsp, %0");', "#include <immintrin.h>", "regs->orig_ax"],
)
def test_x86_code_belongs_in_its_folder(faults, code):
    (fault,) = faults({"kmod/core/x.h": code, "kmod/arch/x86_64/x.h": code})
    assert fault.startswith("kmod/core/x.h:1: ") and fault.endswith("a folder named x86_64")
