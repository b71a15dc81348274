"""Runs a program under caps that no input within or past a limit of docs/limits.md may reach."""

import resource
import subprocess

from framework import built

KIB, MIB, GIB = 2**10, 2**20, 2**30
CAPS = {resource.RLIMIT_CPU: 60, resource.RLIMIT_STACK: 2 * MIB, resource.RLIMIT_CORE: 0}


def run_capped(program, *arguments, memory=GIB):
    """The CompletedProcess of this program under build/, which must have ended by itself."""

    def set_caps():
        for kind, value in {**CAPS, resource.RLIMIT_AS: memory}.items():
            resource.setrlimit(kind, (value, value))

    command = [built(program), *map(str, arguments)]
    result = subprocess.run(
        command, preexec_fn=set_caps, capture_output=True, text=True, timeout=600
    )
    assert result.returncode >= 0, f"killed by signal {-result.returncode}"
    return result


def write_sparse(path, parts):
    """Each part is bytes, or a number of zeros that take no room on the disk."""
    with open(path, "wb") as file:
        for part in parts:
            if isinstance(part, int):
                file.seek(part, 1)
            else:
                file.write(part)
        file.truncate()
    return path


def size_of(parts):
    return sum(part if isinstance(part, int) else len(part) for part in parts)


def padded(parts, size):
    return [*parts, size - size_of(parts)]


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)
