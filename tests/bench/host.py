"""Figures that need no module, timed on the machine itself."""

import statistics
from pathlib import Path

from figures import Figure
from targets import BUILD, run, values

TOOLS = BUILD / "tests/tools"


def tables(_meter):
    """the unwind table of the largest library installed"""
    libraries = Path("/usr/lib/x86_64-linux-gnu").glob("*.so*")
    library = max(
        (path for path in libraries if path.is_file()), key=lambda path: path.stat().st_size
    )
    library = library.resolve()
    runs = [values(run(TOOLS / "symbolize", library)) for _ in range(3)]
    name = f"{library.name} ({library.stat().st_size >> 20} MiB)"
    yield Figure(f"Unwind table of {name}", runs[0]["table_bytes"] / 2**20, "MiB")
    yield Figure("  time to compile it", statistics.median(r["table_ms"] for r in runs), "ms")


def drain(_meter):
    """how many samples a second one recorder drains, from synthetic rings"""
    for stacks in 1000, 1_000_000:
        replay = values(run(TOOLS / "replay_rings", "256", str(stacks), "1000000"))
        yield Figure(
            f"Drained by one recorder, {stacks:,} distinct stacks",
            replay["samples_per_second"],
            "samples/s",
            "256 CPUs at 10 ms",
            25_600,
            must=1,
            relative=True,
            at_least=True,
        )
