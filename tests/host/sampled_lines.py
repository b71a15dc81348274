"""Records real programs through perf events, and holds the chain of functions and lines that the
report gives for each sampled address against llvm-symbolizer's."""

import os
import re
import sys
import tempfile
from pathlib import Path

from framework import BUILD, TOP, built
from placed import build_id, differences, run

LEAST_ADDRESSES = 3000
LEAST_SHARE = 0.999
MOST_RECORDINGS = 16
PERIOD = "250us"

LIBC = Path("/usr/lib/x86_64-linux-gnu/libc.so.6")
GOFMT = '"$0" -s -l "$(/usr/bin/go env GOROOT)"/src/{go/types,net/http,runtime,math}/*.go'
# The recording of gofmt has thousands of stacks, and mold has much code without CFI.
REPORTS = """
    for format in text collapsed html pprof firefox json; do
        "$0" report Go-0.jfr --view cpu --by line --format $format -o report.out
    done
    "$0" symbolize Go-0.jfr -o named.jfr
    "$0" report named.jfr --diff Go-0.jfr --view cpu
    "$0" record --source perf --cpu 1ms --stalls 5ms -o inner.jfr -- \\
        gcc -O2 -shared -fPIC -fuse-ld=mold "$NESTED"
    "$0" report inner.jfr -o inner.html
"""
STOCK_PROGRAMS = r"""
    export LC_ALL=C.UTF-8
    cat /usr/include/*.h >text
    sed -E 's/(\w+)\s+([[:alpha:]_]+|é).*\2/\1/; s/[0-9]{2,}|[^ -~]/#/g' text | sort -f | uniq -c
    seq -f '%.12g' 1 0.37 20000 | sort -g | xargs printf '%e %a %20.3f\n'
    seq -f @%.0f 0 99991 2000000000 | TZ=EST5EDT date -f - '+%c %U %Z'
    iconv -t UTF-16 text | iconv -f UTF-16 -t ASCII//TRANSLIT | wc -mwL
    find /usr/include -name '*[a-f]?.h' -o -iregex '.*/\(std\|sys\).*' | xargs ls -lv
    sqlite3 <"$QUERY"
    for i in {1..200}; do getent passwd root; getent protocols tcp; echo /usr/include/*/s*.h; done
"""


def is_in_plt(path):
    """A stub there has no symbol, so llvm-symbolizer names whatever comes before the table."""
    sections = re.findall(r" \.plt\S* +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", path))
    return lambda address: any(0 <= address - int(at, 16) < int(size, 16) for at, size in sections)


def located_chains(profile, path):
    """By address in @path, the (name, "FILE:LINE") of its frames, innermost first."""
    raw = run("/usr/bin/go", "tool", "pprof", "-raw", "-symbolize=none", profile)
    locations, mappings = raw.partition("\nLocations\n")[2].split("\nMappings\n")
    wanted = re.findall(rf"^(\d+): \S+ \S+ {build_id(path)}\b", mappings, re.M)
    chains, is_stub = {}, is_in_plt(path)
    for location in re.split(r"^ *\d+: (?=0x)", locations, flags=re.M)[1:]:
        address, mapping, rest = re.match(r"(\w+) (?:M=(\d+) )?(.*)", location, re.S).groups()
        if mapping in wanted and not is_stub(int(address, 16)):
            frames = re.findall(r"^ *(.*) (\S*):(\d+) s=\d+.*$", rest, re.M)
            chains[int(address, 16)] = [
                (name.replace(";", ":"), f"{Path(file).name}:{line}" if line != "0" else None)
                for name, file, line in frames
            ]
    return chains


def count_with_lines(chains):
    return sum(any(place for _, place in chain) for chain in chains.values())


def sampled_chains(name, path, script):
    """Records @script again and again, until enough addresses of @path have been seen."""
    chains = {}
    environment = dict(
        os.environ,
        NESTED=TOP / "tests/workloads/lines/nested.c",
        QUERY=TOP / "tests/workloads/query.sql",
    )
    for number in range(MOST_RECORDINGS):
        recording = f"{name}-{number}.jfr"
        command = "bash", "-ec", f"exec >/dev/null; {script}", path
        options = "--source", "perf", "--cpu", PERIOD, "-o", recording
        run(built("bin/jfrprof"), "record", *options, "--", *command, env=environment)
        run(built("bin/jfrprof"), "report", recording, "-o", "cpu.pprof")
        chains |= located_chains("cpu.pprof", path)
        if count_with_lines(chains) >= LEAST_ADDRESSES:
            break
    return chains


def passes(name, path, script, debug_file=None):
    chains = sampled_chains(name, path, script)
    wrong = differences(chains, debug_file or path, sorted(chains))
    for address, (ours, theirs) in list(wrong.items())[:20]:
        print(f"{name} {address:#x}\n  ours:   {ours}\n  theirs: {theirs}", file=sys.stderr)
    inlined = sum(len(chain) > 1 for chain in chains.values())
    equal = len(chains) - len(wrong)
    # Without debug information both sides would agree on nothing but names.
    passed = count_with_lines(chains) >= LEAST_ADDRESSES and equal >= LEAST_SHARE * len(chains)
    cells = [f"{count:,}" for count in (len(chains), inlined, equal)]
    print("|", " | ".join([name, *cells]), "|", *[] if passed else ["FAILED"], flush=True)
    return passed


def main():
    identity = build_id(LIBC)
    libc_debug = f"/usr/lib/debug/.build-id/{identity[:2]}/{identity[2:]}.debug"
    programs = [
        ("Go", built("tests/workloads/gofmt"), GOFMT),
        ("gcc", built("bin/jfrprof"), REPORTS),
        ("clang-lto", BUILD / "lto/bin/jfrprof", REPORTS),
        ("Rust", built("tests/workloads/std_tour"), '"$0"'),
        ("libc", LIBC, STOCK_PROGRAMS, libc_debug),
    ]
    print("| Program | Addresses | In inlined code | Equal |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        os.chdir(directory)
        return not all([passes(*program) for program in programs])


if __name__ == "__main__":
    sys.exit(main())
