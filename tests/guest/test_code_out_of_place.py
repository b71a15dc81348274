"""Stacks through code that is generated, moved, packed into another file, or not there at all."""

import os
import subprocess

import pytest

from framework import scenario
from stack_checks import assert_callers, share_complete, user_functions

GENERATED = "[generated]"
# Their own instructions show where the caller is, so the kernel needs no help.
PLAIN = ["frameless", "framed", "uses_bp", "planted", "planted_with_bp", "trampoline", "nested"]
SEARCHED = ["blind", "blind_uses_bp", "blind_planted"]

generated = scenario(
    f"""
    cp $WORKLOADS/generated .
    jfrprof record --cpu 1ms -o out.jfr -- ./generated 100 {" ".join(SEARCHED)} blind_over_chain
    # Once the kernel walks the stacks, count those that it leaves to the recorder.
    cat >plain <<'END'
    stats=/sys/class/misc/jfrprof/stats
    while read before <$stats/stacks_complete; ./generated 100 framed; do
        read complete <$stats/stacks_complete
        [ $complete -lt $((before + 20)) ] || break
    done
    read pending <$stats/stacks_pending
    ./generated 100 {" ".join(PLAIN)}
    read after <$stats/stacks_complete; echo complete $((after - complete))
    read after <$stats/stacks_pending; echo pending $((after - pending))
    END
    jfrprof record --cpu 1ms -o plain.jfr -- sh plain
    jfrprof record --stalls 20ms -o woken.jfr -- ./generated 100 blocked
    ./generated 60000 blocked &
    wait_for grep -q nanosleep /proc/$!/wchan
    jfrprof record --stalls 20ms --duration 300ms -o blocked.jfr -p $!
    """,
    on=["6.1", "6.12"],
)


def in_generated_code(events):
    return [event for event in events if GENERATED in event.functions]


def assert_under_outer(event, kind):
    assert_callers(event, GENERATED, [f"via_{kind}", "outer", "main", ..., "_start"])


@pytest.mark.parametrize("name, kinds", [("plain.jfr", PLAIN), ("out.jfr", SEARCHED)])
def test_generated_code_without_a_frame_pointer_has_its_callers(generated, name, kinds):
    by_kind = {kind: [] for kind in [*kinds, "blind_over_chain"]}
    for sample in in_generated_code(generated.recording(name).samples):
        callers = sample.functions[sample.functions.index(GENERATED) + 1 :]
        if callers:
            assert callers[0].startswith("via_"), sample.stackTrace
            by_kind[callers[0].removeprefix("via_")].append(sample)
    for kind in kinds:
        assert len(by_kind[kind]) >= 50, kind
        for sample in by_kind[kind]:
            assert_under_outer(sample, kind)


def test_only_a_frame_that_holds_a_whole_stale_chain_is_cut(generated):
    assert share_complete(in_generated_code(generated.recording("plain.jfr").samples)) >= 0.99
    samples = sorted(in_generated_code(generated.recording().samples), key=lambda s: s.startTime)
    cut = [sample for sample in samples if sample.cut]
    assert len(cut) >= 50 and {user_functions(sample) for sample in cut} == {(GENERATED,)}
    assert share_complete([s for s in samples if s.startTime < cut[-50].startTime - 1e8]) >= 0.8


def test_the_kernel_finishes_where_the_code_shows_its_caller(generated):
    assert generated.values()["pending"] <= 0.02 * generated.values()["complete"]


@pytest.mark.parametrize("name", ["woken.jfr", "blocked.jfr"])
def test_a_wait_under_generated_code_has_its_callers(generated, name):
    waits = [e for e in generated.recording(name).events("jfrprof.Stall") if "nap" in e.functions]
    assert waits
    for wait in waits:
        assert_under_outer(wait, "blocked")


luajit = scenario(
    """
    jfrprof record --cpu 1ms -o traces.jfr -- luajit $TOP/tests/workloads/traces.lua 0.5
    jfrprof record --cpu 1ms -o interpreted.jfr -- luajit -joff $TOP/tests/workloads/traces.lua 0.5
    """
)


@pytest.mark.parametrize("name", ["traces", "interpreted"])
def test_luajit_has_its_native_callers(luajit, name):
    samples = luajit.recording(f"{name}.jfr").samples
    assert share_complete(samples) >= 0.97
    under_script = [s for s in samples if s.complete and "lua_pcall" in s.functions]
    # Of the script's own 500 ms: on a busy host, loading the program can take as long.
    assert len(under_script) >= 0.8 * 500
    traced = [sample for sample in in_generated_code(samples) if sample.complete]
    assert len(traced) >= 100 if name == "traces" else not traced
    for sample in traced:
        assert_callers(sample, GENERATED, ["lua_pcall", ..., "lua_cpcall", "main", ..., "_start"])


LIBRARY = """
static __attribute__((noipa)) void NAME_leaf(volatile char *byte)
{
    for (long i = 0; i < 1000000; i++)
        ++*byte;
}
void NAME_entry(void) { volatile char frame[SIZE]; NAME_leaf(frame); frame[1] = 0; }
"""
PACKED = {"first": 1 << 20, "second": 2 << 20}


def build_packs(directory):
    """Two libraries in a file that is not ELF, and in one that is."""
    for pack, start in (("pack", b"an archive"), ("program", open("/bin/true", "rb").read())):
        (directory / pack).write_bytes(start)
        for size, (name, offset) in enumerate(PACKED.items(), 1):
            source = LIBRARY.replace("NAME", name).replace("SIZE", str(size * 200))
            build = ["gcc", "-O2", "-shared", "-fPIC", "-nostdlib", f"-Wl,-e,{name}_entry"]
            library = directory / "library.so"
            subprocess.run([*build, "-o", library, "-xc", "-"], input=source.encode(), check=True)
            os.truncate(directory / pack, offset)
            with open(directory / pack, "ab") as file:
                file.write(library.read_bytes())


displaced = scenario(
    f"""
    for how in all part replaced; do
        jfrprof record --cpu 1ms -o $how.jfr -- $WORKLOADS/moved_text 150 $how
    done
    for pack in pack program; do
        jfrprof record --cpu 1ms -o $pack.jfr -- \\
            $WORKLOADS/packed_library 100 $INPUT/$pack {" ".join(map(str, PACKED.values()))}
    done
    """,
    on=["6.1", "6.12"],
    prepare=build_packs,
)


@pytest.mark.parametrize("how, leaf", [("all", "spin"), ("part", "spin"), ("replaced", GENERATED)])
def test_moved_text_is_known_by_its_contents(displaced, how, leaf):
    samples = displaced.recording(f"{how}.jfr").samples
    leaves = [sample for sample in samples if {"spin", GENERATED} & set(sample.functions)]
    assert len(leaves) >= 100
    for sample in leaves:
        assert_callers(sample, leaf, ["middle", "outer", "main", ..., "_start"])


@pytest.mark.parametrize("name", PACKED)
@pytest.mark.parametrize("pack", ["pack", "program"])
def test_a_library_inside_another_file_has_its_names_and_rules(displaced, pack, name):
    samples = displaced.recording(f"{pack}.jfr").samples
    leaves = [sample for sample in samples if f"{name}_leaf" in sample.functions]
    assert len(leaves) >= 50
    for sample in leaves:
        assert_callers(sample, f"{name}_leaf", [f"{name}_entry", "main", ..., "_start"])


WILD = ["null", "unmapped", "data", "handled"]

crashes = scenario(
    f"""
    ulimit -c 0
    for how in {" ".join(WILD)}; do
        status_of jfrprof record -o $how.jfr -- $WORKLOADS/wild_call $how
    done
    # And once the kernel has the tables.
    printf 'for i in 1 2 3; do $0 null; sleep 0.3; $0 handled; done; true' >again
    jfrprof record -o again.jfr -- sh -c "$(<again)" $WORKLOADS/wild_call
    """
)


@pytest.mark.parametrize("how", [*WILD, "again"])
def test_a_call_through_a_bad_pointer_shows_its_caller(crashes, how):
    signals = crashes.recording(f"{how}.jfr").events("jfrprof.FatalSignal")
    assert len(signals) == (6 if how == "again" else 1)
    for signal in signals:
        assert_callers(signal, "culprit", ["main", ..., "_start"])
        above = signal.functions[: signal.functions.index("culprit")]
        assert above[-2:] == (("give_up", "__restore_rt") if "abort" in above else ())


COROUTINES = {"own_stack": (GENERATED,), "calls_c": ("spin", GENERATED)}
# Each lacks one piece of the evidence for a coroutine's base, or for a frame on another stack.
DOUBTFUL_COROUTINES = ["called", "unended", "calls_c_without_frame"]

coroutines = scenario(
    f"""
    for kind in {" ".join([*COROUTINES, *DOUBTFUL_COROUTINES])}; do
        jfrprof record --cpu 1ms -o $kind.jfr -- $WORKLOADS/coroutines 800 $kind
    done
    """
)


def last_in_coroutine(coroutines, kind):
    """In a program's first moments a copy of its stack is walked, which lacks the other stack."""
    samples = in_generated_code(coroutines.recording(f"{kind}.jfr").samples)
    assert len(samples) >= 200
    return sorted(samples, key=lambda sample: sample.startTime)[-100:]


@pytest.mark.parametrize("kind", COROUTINES)
def test_a_stack_is_complete_at_the_base_of_a_generated_coroutine(coroutines, kind):
    samples = last_in_coroutine(coroutines, kind)
    assert sum(s.complete and user_functions(s) == COROUTINES[kind] for s in samples) >= 98


@pytest.mark.parametrize("kind", DOUBTFUL_COROUTINES)
def test_a_coroutine_that_lacks_evidence_is_cut(coroutines, kind):
    assert share_complete(last_in_coroutine(coroutines, kind)) <= 0.02
