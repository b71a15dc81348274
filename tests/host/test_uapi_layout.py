"""Programs built against a release depend on every offset, size and number in uapi/.

tests/fixtures/uapi-layout.txt lists those that have been released. Lines are only ever added to
it; a struct may grow, so sizes are minimums.
"""

import re
import subprocess

import pytest

from framework import TOP

HEADERS = sorted((TOP / "uapi").glob("*.h"))
PINNED = TOP / "tests/fixtures/uapi-layout.txt"
# Counts and versions, which rise when something is added.
MAY_RISE = re.compile(r"^sizeof|^JFRPROF_NR_|_VERSION$|_ALL_FLAGS$")


def expressions():
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.S)
    for name, body in re.findall(r"^struct (\w+) \{(.*?)^\};", text, re.S | re.M):
        yield f"sizeof(struct {name})"
        for field, bound in re.findall(r"(\w+)(\[\w*\])?;", body):
            yield f"offsetof(struct {name}, {field})"
            if bound != "[]":
                yield f"WIDTH(struct {name}, {field})"
    for body in re.findall(r"^enum \w+ \{(.*?)^\};", text, re.S | re.M):
        yield from re.findall(r"^\t(JFRPROF_\w+)", body, re.M)
    yield from re.findall(r"^#define (JFRPROF_\w+) +(?:\d|\(|_IO)", text, re.M)


def layout(directory):
    includes = "".join(f'#include "{path}"\n' for path in HEADERS)
    prints = "".join(f'printf("%llu {e}\\n", (unsigned long long)({e}));\n' for e in expressions())
    width = "#define WIDTH(type, field) sizeof(((type *)0)->field)\n"
    source = f"#include <stddef.h>\n#include <stdio.h>\n{includes}{width}int main(void){{{prints}}}"
    program = directory / "layout"
    subprocess.run(["cc", "-xc", "-", "-o", program], input=source, text=True, check=True)
    return subprocess.check_output([program], text=True)


def parse(text):
    return {name: int(value) for value, name in (line.split(" ", 1) for line in text.splitlines())}


@pytest.fixture(scope="module")
def now(tmp_path_factory):
    return parse(layout(tmp_path_factory.mktemp("uapi")))


def test_nothing_released_has_moved(now):
    for name, value in parse(PINNED.read_text()).items():
        assert name in now, f"{name} is gone"
        assert now[name] >= value if MAY_RISE.search(name) else now[name] == value, name


def test_everything_is_pinned(now):
    missing = [f"{now[name]} {name}" for name in now if name not in parse(PINNED.read_text())]
    assert not missing, f"add to {PINNED.name}:\n" + "\n".join(missing)


def test_each_argument_and_record_names_its_released_size(now):
    pinned = parse(PINNED.read_text())
    arguments = [
        name for name in now if re.fullmatch(r"offsetof\(.*, size\)", name) and not now[name]
    ]
    records = [name for name in now if re.fullmatch(r"offsetof\(.*_record, header\)", name)]
    assert arguments and records
    for name in arguments + records:
        struct = re.search(r"struct (\w+)", name)[1]
        assert now.get(f"{struct.upper()}_SIZE_V1") == pinned[f"sizeof(struct {struct})"], struct
