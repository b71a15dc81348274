"""Recordings of chosen addresses in real files, and what llvm-symbolizer says of the same."""

import random
import re
import subprocess
from pathlib import Path

from framework import jfrprof
from scripted import MAIN, MS, NATIVE, Script


def run(*command, **options):
    command = [*map(str, command)]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


def build_id(path):
    notes = run("readelf", "-n", path)
    if found := re.search(r"Build ID: (\w+)", notes):
        return found[1]
    return run("go", "tool", "buildid", path).strip().rpartition("/")[2].encode().hex()


def functions(path):
    """(start, size, name) for each function of the symbol table."""
    rows = re.findall(r"^(\w+) (\w+) [TtWwi] (.*)", run("nm", "-S", path), re.M)
    return [(int(start, 16), int(size, 16), name) for start, size, name in rows]


def some_addresses(path, count):
    """Drawn evenly from the bytes of its functions; all of them if there are too few."""
    ranges = sorted({(start, size) for start, size, _ in functions(path) if size})
    total = sum(size for _, size in ranges)
    places = sorted(random.Random(1).sample(range(total), min(count, total)), reverse=True)
    found, before = set(), 0
    for start, size in ranges:
        while places and places[-1] < before + size:
            found.add(start + places.pop() - before)
        before += size
    return sorted(found)


class PlacedScript(Script):
    def frame(self, path, identity, start, offset=0, name=None):
        name = name or f"{Path(path).name}+{start:#x}"
        return str(path), identity, name, f"{NATIVE}@{start:x}+{offset:x}"

    def stack(self, stack):
        """A stack is a list of what frame() returns, leaf first."""
        key = tuple(stack)
        if key not in self.stacks:
            self.stacks[key] = len(self.stacks)
            self.line("stack", 0, *(word for frame in stack for word in frame))
        return self.stacks[key]

    def sample(self, time, *frames):
        self.event("jdk.ExecutionSample", time, sampledThread=MAIN, stackTrace=list(frames))


def record_addresses(recording, path, addresses, identity=None):
    """A sample at each address, nameless, under a root that spells the address."""
    script, identity = PlacedScript(), identity or build_id(path)
    for i, address in enumerate(addresses):
        root = "roots", "", f"{address:x}", NATIVE
        script.sample(i * MS // 100, script.frame(path, identity, address - 1, 1), root)
    return script.write(recording)


def our_chains(recording, *options):
    """By address, the (name, "FILE:LINE") of its frames, innermost first; and the remarks."""
    result = jfrprof("report", recording, "--format", "collapsed", "--by", "line", *options)
    assert result.returncode == 0, result.stderr
    chains = {}
    for line in result.stdout.splitlines():
        root, *frames = line.rpartition(" ")[0].split(";")
        assert [frame.endswith("_[i]") for frame in frames] == [False] + [True] * len(frames[1:])
        pattern = r"(.*?)(?: \(([^ ]+:\d+)\))?(?:_\[i\])?"
        chains[int(root, 16)] = [re.fullmatch(pattern, frame).groups() for frame in frames[::-1]]
    return chains, result.stderr


def demangled(names):
    names = sorted(names)
    plain = run("c++filt", "-pi", "--no-recurse-limit", input="\n".join(names)).splitlines()
    return {name: spelt.replace(";", ":") for name, spelt in zip(names, plain)}


def llvm_chains(path, addresses):
    output = run(
        "llvm-symbolizer", "--no-demangle", f"--obj={path}", input="\n".join(map(hex, addresses))
    )
    chains = {}
    for address, block in zip(addresses, output.split("\n\n")):
        lines = block.splitlines()
        places = [place.rsplit(":", 2)[:2] for place in lines[1::2]]
        chains[address] = [
            (name, f"{Path(file).name}:{line}" if line != "0" else None)
            for name, (file, line) in zip(lines[::2], places)
        ]
    return chains


def differences(ours, path, addresses):
    """Where our chains are not llvm-symbolizer's. Of a function's aliases, any will do."""
    theirs, table = llvm_chains(path, addresses), functions(path)
    spelt = demangled(
        {name for chain in theirs.values() for name, _ in chain} | {row[2] for row in table}
    )
    starts = {}
    for start, _, name in table:
        starts.setdefault(spelt[name].partition("@")[0], set()).add(start)

    def same_name(mine, name, is_outermost):
        name, mine = spelt[name].partition("@")[0], re.sub(r" \(or .*\)$", "", mine)
        if len(name) > 1000:
            return name[:1000] == mine[:1000]
        mine = mine.replace("·", ".").removesuffix(".abi0")
        name = name.replace("·", ".").removesuffix(".abi0")
        # Go's own table, and so its own tools, leave out the arguments of a generic function.
        if "[...]" in mine:
            name = re.sub(r"\[.*\]", "[...]", name)
        return mine == name or is_outermost and starts.get(mine, set()) & starts.get(name, set())

    def same(mine, chain):
        return [place for _, place in mine] == [place for _, place in chain] and all(
            same_name(mine[i][0], name, i == len(chain) - 1) for i, (name, _) in enumerate(chain)
        )

    return {at: (ours[at], theirs[at]) for at in addresses if not same(ours[at], theirs[at])}
