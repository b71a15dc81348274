"""Each kind of frame, toolchain and short-lived code, recorded end to end.

The margins allow for the few samples that are taken before a file's table is ready and whose
stack is too large to copy. No margin is allowed for a stack that is wrong.
"""

import subprocess

import pytest

from framework import scenario
from stack_checks import assert_callers, kernel_functions, share_complete, user_functions

# Leaf first, from spin() up to main(). ... stands for any frames.
KINDS = {
    "signal": ["handler", "__restore_rt", ..., "via_signal"],
    "signal_stack": ["handler", "__restore_rt", ..., "via_signal_stack"],
    "noreturn": ["never_returns", "ends_in_call", "via_noreturn"],
    "alloca": ["spin_with", "via_alloca"],
    "realigned": ["spin_with", "via_realigned"],
    "large": ["spin_with", "via_large"],
    "recursion": ["recurse"] * 400 + ["via_recursion"],
    "expression": ["with_expression", "via_expression"],
    "no_cfi": ["without_cfi", "via_no_cfi"],
    "jit": ["generated code", "via_jit"],
    "vfork": ["via_vfork"],
}
OTHER_KINDS = ["plt", "vdso", "kernel", "thread", "own_stack", "too_deep", "no_rule"]

frames = scenario(
    f"""
    cp $WORKLOADS/frames .
    cat >all <<'END'
    # Some kinds cannot be walked from a copy of the stack, so wait until the kernel walks them.
    counter=/sys/class/misc/jfrprof/stats/stacks_complete
    while read before <$counter; ./frames 100 alloca; read after <$counter; do
        [ $after -lt $((before + 20)) ] || break
    done
    # The perf map needs a /tmp that can be written to, and only the target sees this one.
    mount -t tmpfs none /tmp
    FRAMES_PERF_MAP=1 exec ./frames 120 {" ".join([*KINDS, *OTHER_KINDS])}
    END
    jfrprof record --cpu 1ms -o out.jfr -- unshare --mount sh all
    LD_BIND_NOT=1 jfrprof record --cpu 1ms -o lazy.jfr -- ./frames 200 plt
    module_stats
    """
)


def under(recording, function):
    samples = [sample for sample in recording.samples if function in sample.functions]
    assert len(samples) >= 5, f"{function} has hardly any samples"
    return samples


@pytest.mark.parametrize("kind", KINDS)
def test_the_walk_passes_through(frames, kind):
    samples = [s for s in under(frames.recording(), f"via_{kind}") if "spin" in s.functions]
    assert samples
    for sample in samples:
        assert_callers(sample, "spin", [*KINDS[kind], "main", ..., "_start"])


def test_only_the_two_hopeless_kinds_are_truncated(frames):
    hopeless = {"beyond_rules", "recurse"}
    samples = [s for s in frames.recording().samples if not hopeless & set(s.functions)]
    assert share_complete(samples) >= 0.97


def test_most_walks_are_finished_in_the_kernel(frames):
    counters = frames.values()
    assert counters["stacks_complete"] > counters["stacks_pending"]


def test_plt_stubs_and_the_vdso_are_named_and_walked(frames):
    in_stub = [s for s in frames.recording().samples if "rand_r@plt" in s.functions]
    assert in_stub
    for sample in in_stub:
        assert_callers(sample, "rand_r@plt", ["via_plt", "main", ..., "_start"])
    in_vdso = [
        sample
        for sample in under(frames.recording(), "via_vdso")
        if sample.stackTrace.frames[0].method.type.name == "vdso"
    ]
    assert in_vdso
    for sample in in_vdso:
        assert sample.complete and sample.functions[0] in ("time", "clock_gettime")


def test_lazy_binding_is_walked(frames):
    samples = under(frames.recording("lazy.jfr"), "via_plt")
    assert any(sample.stackTrace.frames[1].method.type.name.startswith("ld-") for sample in samples)
    assert share_complete(frames.recording("lazy.jfr").samples) >= 0.97


def test_kernel_frames_are_named_and_sit_on_top(frames):
    reading = [s for s in under(frames.recording(), "via_kernel") if "vfs_read" in s.functions]
    assert reading
    for sample in reading:
        assert sample.functions == kernel_functions(sample) + user_functions(sample)
        assert user_functions(sample)[:3] == ("read", "via_kernel", "main") and sample.complete


def test_a_thread_and_a_coroutine_end_where_their_stacks_begin(frames):
    for function, depth in (("thread_main", 2), ("coroutine", 1)):
        for sample in under(frames.recording(), function):
            functions = user_functions(sample)
            assert sample.complete and len(functions) - functions.index(function) - 1 == depth


def test_what_cannot_be_finished_is_truncated_and_counted(frames):
    recording = frames.recording()
    no_rule = under(recording, "beyond_rules")
    too_deep = [sample for sample in recording.samples if sample.functions.count("recurse") > 500]
    assert too_deep and not any(
        sample.complete for sample in too_deep if "spin" in sample.functions
    )
    for sample in no_rule:
        if "spin" in sample.functions:
            assert not sample.complete and sample.functions[-1] == "beyond_rules"
    reasons = {event.reason for event in recording.events("jfrprof.StackQuality") if event["count"]}
    assert {"complete", "depth limit", "no unwind rule"} <= reasons


TOOLCHAINS = ["lld", "mold", "no-pie", "static", "musl", "musl-static", "debug-frame", "no-header"]

toolchains = scenario(
    f"""
    cat >all <<'END'
    for name in {" ".join(TOOLCHAINS)}; do $WORKLOADS/frames-$name 30 signal alloca; done
    $WORKLOADS/frames_cpp 20000000
    $WORKLOADS/word_count 10000 2
    exec $WORKLOADS/word_count-v0 10000 1
    END
    jfrprof record --cpu 1ms -o out.jfr -- sh all
    """,
    needs=[f"build/tests/workloads/frames-{name}" for name in TOOLCHAINS],
)


def in_module(recording, module, function):
    return [
        sample
        for sample in recording.samples
        if sample.functions
        and any(
            (frame.method.type.name, frame.method.name) == (module, function)
            for frame in sample.stackTrace.frames
        )
    ]


@pytest.mark.parametrize("name", TOOLCHAINS)
def test_each_toolchains_program_is_walked_to_its_entry(toolchains, name):
    samples = in_module(toolchains.recording(), f"frames-{name}", "spin")
    assert len(samples) >= 5
    for sample in samples:
        assert_callers(sample, "spin", [..., "main", ..., "_start"])


@pytest.mark.parametrize(
    "module, function, caller",
    [
        ("frames_cpp", "shapes::count<long>", "shapes::Circle::draw"),
        ("word_count", "word_count::Counter<alloc::string::String>::add_words", "word_count::work"),
        (
            "word_count-v0",
            "<word_count::Counter<alloc::string::String>>::add_words",
            "word_count::work",
        ),
    ],
)
def test_cpp_and_rust_are_walked_and_demangled(toolchains, module, function, caller):
    samples = in_module(toolchains.recording(), module, function)
    assert samples
    for sample in samples:
        assert_callers(sample, function, [..., caller, ...])
        assert sample.stackTrace.frames[sample.functions.index(function)].type == "C++"


PLUGIN = """
static volatile long sink;
__attribute__((noipa)) void WORK(void)
{
    volatile char frame[FRAME_SIZE];
    for (long i = 0; i < 1000000; i++)
        frame[0] = sink++;
}
void plugin_entry(void) { WORK(); sink++; }
"""


def build_plugins(directory):
    """Their code lies at the same offsets, but their frames differ in size."""
    for name, size in (("first", 200), ("second", 400)):
        subprocess.run(
            ["gcc", "-O2", "-shared", "-fPIC", f"-DWORK={name}_work", f"-DFRAME_SIZE={size}"]
            + ["-o", directory / f"{name}.so", "-xc", "-"],
            input=PLUGIN.encode(),
            check=True,
        )


plugins = scenario(
    """
    cp $INPUT/*.so .
    jfrprof record --cpu 1ms -o out.jfr -- $WORKLOADS/plugin_host 40 ./first.so ./second.so
    """,
    on=["6.1", "6.12"],
    prepare=build_plugins,
)


@pytest.mark.parametrize("name", ["first", "second"])
def test_a_library_at_a_reused_address_is_never_taken_for_the_last_one(plugins, name):
    assert plugins.values()["reused"] >= 30
    for sample in under(plugins.recording(), f"{name}_work"):
        callers = ["plugin_entry", "run_plugin", f"run_{name}", "main", ..., "_start"]
        assert_callers(sample, f"{name}_work", callers)
    assert share_complete(plugins.recording().samples) >= 0.95


brief = scenario(
    """
    cp $WORKLOADS/frames-static brief
    printf 'all: $(shell seq 200)\\n%%:: ; @./brief 0 alloca recursion\\nMakefile: ;\\n' >Makefile
    jfrprof record --cpu 2ms -o out.jfr -- make -j4
    """
)


def test_processes_that_live_for_moments_get_whole_named_stacks(brief):
    samples = brief.recording().samples
    assert len({sample.tid for sample in samples}) >= 50
    assert share_complete(samples) >= 0.9
    own = [sample for sample in samples if "__libc_start_main" in sample.functions]
    assert {sample.stackTrace.frames[-1].method.type.name for sample in own} >= {"make", "brief"}
