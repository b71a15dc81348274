"""The share of complete stacks in programs as they are shipped.

`make test` records a few of them briefly, in one scenario. `make stacks` records each for longer,
in a boot of its own, and prints the rows that are written here.
"""

import collections
import os
import shutil
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

import pytest

from framework import BUILD, TOP, scenario
from framework.conda import from_conda_forge
from stack_checks import share_complete

FULL = bool(os.environ.get("JFRPROF_ALL_PROGRAMS"))
ROWS = BUILD / "results/stacks"
SCRIPTS = "$TOP/tests/workloads"


@dataclass
class Program:
    title: str
    script: str  # $RECORD records a command, and $N scales the work
    prepare: Optional[Callable] = None
    in_kernel: bool = False  # its generated code must not cost a copy of the stack


def link_python(directory):
    python = from_conda_forge("python-3.12", "python=3.12", "bin/python3")
    (directory / "python").symlink_to(python)


def build_with_newest_go(directory):
    build = [from_conda_forge("go", "go", "bin/go"), "build", "-o", directory / "go_and_c"]
    settings = {"CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": BUILD / "go-cache"}
    source = TOP / "tests/workloads/stacks/go_and_c.go"
    subprocess.run([*build, "-ldflags=-s -w", source], check=True, env={**os.environ, **settings})


def create_database(directory):
    """Here rather than in the guest, where it takes a minute. initdb refuses to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    (directory / "bin").symlink_to(programs)
    with tempfile.TemporaryDirectory() as place:
        if user:
            shutil.chown(place, user)
        create = [programs / "initdb", "--no-sync", "--no-locale", "--wal-segsize=1", "-Atrust"]
        subprocess.run(
            [*create, "-Upostgres", "data"],
            cwd=place,
            user=user,
            check=True,
            stdout=subprocess.DEVNULL,
        )
        subprocess.run(["tar", "-cf", directory / "data.tar", "-C", place, "data"], check=True)


ALGORITHMS = "md5 sha1 sha256 sha512 aes-128-cbc ghash rsa2048 ecdsap256 ecdhx25519"
CPP = "#include <map>\\nint f(std::map<int, long> m) { m[1] = 2; return m.erase(3); }"
SHORT_CPP = "template <int n> int f(int x) { return x * n; } int g(int x) { return f<3>(x); }"

BRIEF = {
    "xz": Program("`xz -T2`", "$RECORD xz -2 -T2 --block-size=100k -k text"),
    "python": Program(
        "Python, 60 levels through C",
        f"$RECORD /usr/bin/python3 -S {SCRIPTS}/recurse_through_c.py $N",
    ),
    "openssl": Program(
        "`openssl speed`, nine algorithms",
        f"$RECORD openssl speed -seconds 1 -bytes 4096 {ALGORITHMS if FULL else 'sha512'}",
    ),
    "redis": Program(
        "`redis-server` under `redis-benchmark`",
        """
        $RECORD redis-server --port 0 --unixsocket $PWD/socket --save '' &
        wait_for test -S socket
        redis-benchmark -s socket -q -P 16 -n $((N * 1500)) -t set,get,lpush,zadd,lrange_100
        redis-cli -s socket shutdown
        wait $!
        """,
    ),
    "gxx": Program(
        "`g++ -O2`", f"printf '{CPP if FULL else SHORT_CPP}' >a.cpp; $RECORD g++ -O2 -c a.cpp"
    ),
    "rust": Program(
        "A Rust program with threads", "$RECORD $WORKLOADS/word_count $((N * N * 60000)) 2"
    ),
    "go": Program("A stripped Go program", "$RECORD $WORKLOADS/go_work $((N * 200))"),
}
LONG = {
    "go_with_c": Program(
        "The newest Go, calling C and called back",
        "$RECORD $INPUT/go_and_c 2000",
        prepare=build_with_newest_go,
    ),
    "make": Program(
        "`make -j4` of 12 `gcc` runs",
        """
        echo 'int f(int x) { return x * 3; }' >a.c
        printf 'all: $(shell seq 12)\\n%%:: ; @gcc -O2 -c a.c -o part$@.o\\nMakefile: ;\\n' >Makefile
        $RECORD make -j4
        """,
    ),
    "perl": Program(
        "`perl`", """$RECORD perl -ne '$n{$_}++ for /\\w+/g; END { print sort keys %n }' text"""
    ),
    "git": Program(
        "`git add`", "git init -q .; seq 1500000 | split -l 5000 - part; $RECORD git add part*"
    ),
    "sort": Program("`sort --parallel=2`", "$RECORD sort --parallel=2 -k2 -V text"),
    "clang": Program(
        "`clang -O2`", f"$RECORD clang -O2 -c -D_GNU_SOURCE {SCRIPTS}/stacks/from_memfd.c"
    ),
    "java": Program(
        "`java -XX:+PreserveFramePointer`",
        "$RECORD java -XX:+PreserveFramePointer -XX:+UseSerialGC -cp $INPUT JavaWorkload 4000",
        prepare=lambda directory: subprocess.run(
            ["javac", "-encoding", "UTF-8", "-d", directory, TOP / "tests/host/JavaWorkload.java"],
            check=True,
        ),
        in_kernel=True,
    ),
    "node": Program("`node`", f"$RECORD node {SCRIPTS}/records.js 6", in_kernel=True),
    "node_on_large_pages": Program(
        "`node --use-largepages=on`",
        f"$RECORD node --use-largepages=on {SCRIPTS}/records.js 6",
        in_kernel=True,
    ),
    "luajit": Program("`luajit`", f"$RECORD luajit {SCRIPTS}/traces.lua 2"),
    "luajit_interpreted": Program("`luajit -joff`", f"$RECORD luajit -joff {SCRIPTS}/traces.lua 2"),
    "python_trampolines": Program(
        "Python 3.12 with `-X perf`",
        f"""
        unshare --mount sh -c 'mount -t tmpfs none /tmp; exec "$@"' sh \\
            $RECORD $INPUT/python -S -X perf {SCRIPTS}/recurse_through_c.py 4
        """,
        prepare=link_python,
        in_kernel=True,
    ),
    "postgresql": Program(
        "PostgreSQL under `pgbench`",
        """
        mkdir part; tar -xf $INPUT/data.tar -C part; chown -R nobody part
        export PGHOST=$PWD/part PGUSER=postgres
        setpriv --reuid nobody $(realpath $INPUT/bin)/postgres -D part/data -k $PGHOST -h '' -F &
        server=$!
        wait_for $INPUT/bin/pg_isready -q
        $INPUT/bin/pgbench -iq
        $INPUT/bin/pgbench -c 4 -T 8 &
        wait_for sh -c "[ \\$(wc -w </proc/$server/task/$server/children) -ge 9 ]"
        ${RECORD% --} --duration 5s -p "$server $(</proc/$server/task/$server/children)"
        wait $!
        """,
        prepare=create_database,
    ),
    "nginx": Program(
        "nginx with gzip, under `curl`",
        """
        head -c 20000 text >part
        cat >nginx.conf <<END
        daemon off; pid pid; pcre_jit on; worker_processes 2; events {}
        http {
            access_log /dev/null; gzip on; root $PWD;
            client_body_temp_path .; proxy_temp_path part.d; fastcgi_temp_path part.d;
            uwsgi_temp_path part.d; scgi_temp_path part.d;
            server { listen unix:$PWD/socket; rewrite ^/(\\w+)/\\d+$ /\\$1; }
        }
        END
        $RECORD /usr/sbin/nginx -p $PWD -e stderr -c nginx.conf &
        wait_for test -s pid
        curl -sSf --compressed --unix-socket socket 'http://localhost/part/[1-1500]'
        kill $(<pid)
        wait $!
        """,
    ),
}


def record_each(programs, prepare=None):
    lines = [f"N={5 if FULL else 1}", "seq -f 'line %g of text' $((20000 + (N - 1) * 45000)) >text"]
    for name, program in programs.items():
        lines.append(f"RECORD='jfrprof record --cpu {1 if FULL else 2}ms -o {name}.jfr --'")
        lines.append(f"module_stats >{name}.before")
        lines.append(f"{{ {textwrap.dedent(program.script)}\n}} >/dev/null")
        lines.append(f"module_stats >{name}.after")
    script = "\n".join([*lines, "rm -rf text* part* .git"])
    return scenario(script, timeout=180, prepare=prepare)


def measure(run, name):
    """Returns the number of samples, and the share of them that is complete."""
    recording = run.recording(f"{name}.jfr")
    reasons = collections.Counter()
    for event in recording.events("jfrprof.StackQuality"):
        reasons[event.reason] += event["count"]
    print(f"{name}: {dict(+reasons)}")
    return len(recording.samples), share_complete(recording.samples)


def share_in_kernel(run, name):
    before, after = (run.values(f"{name}.{when}") for when in ("before", "after"))
    complete, truncated, pending = (
        after[f"stacks_{end}"] - before[f"stacks_{end}"]
        for end in ("complete", "truncated", "pending")
    )
    return 1 - pending / (complete + truncated + pending)


def full_test(name, program):
    @pytest.mark.usefixtures(name)
    def test(request):
        run = request.getfixturevalue(name)
        samples, share = measure(run, name)
        in_kernel = share_in_kernel(run, name)
        ROWS.mkdir(exist_ok=True)
        row = f"| {program.title} | {samples:,} | {share:.2%} | {in_kernel:.0%} |\n"
        (ROWS / name).write_text(row)
        assert samples >= 1000 and share >= 0.995
        assert in_kernel >= 0.5 or not program.in_kernel

    return test


if FULL:
    for each, its_program in (BRIEF | LONG).items():
        globals()[each] = record_each({each: its_program}, its_program.prepare)
        globals()[f"test_{each}"] = full_test(each, its_program)
else:
    brief = record_each(BRIEF)

    @pytest.mark.parametrize("name", BRIEF)
    def test_a_brief_run_has_complete_stacks(brief, name):
        samples, share = measure(brief, name)
        # In a short run the moments before the tables are ready weigh more.
        assert samples >= 30 and share >= 0.9
