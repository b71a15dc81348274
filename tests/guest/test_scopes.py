"""Latency scopes, from the macro to the events in the file."""

import pytest
from framework import scenario

MS = 1_000_000

forms = scenario(
    """
    jfrprof record -o out.jfr -- $WORKLOADS/scopes forms
    """,
    on=["6.1", "6.12", "debug"],
)


def scopes_by_name(run, name="out.jfr"):
    return {scope.name: scope for scope in run.recording(name).events("jfrprof.Latency")}


def test_each_scope_has_its_function_on_top_of_a_complete_stack(forms):
    scopes = scopes_by_name(forms)
    assert len(scopes) == len(forms.recording().events("jfrprof.Latency")) == 14
    # The compiler moves the code that an exception runs into a function of its own.
    assert {name: scope.functions[0].split(".")[0] for name, scope in scopes.items()} == {
        "inner": "nested",
        "outer": "nested",
        "early return": "returns_early",
        "exception": "throws",
        "": "named_at_run_time",
        "y" * 125: "named_at_run_time",
        "x" * 127: "named_at_run_time",
        "a temporary string, number 7": "named_at_run_time",
        "before the change": "named_at_run_time",
        "by pointer": "begun_and_ended",
        "ended twice": "begun_and_ended",
        "signal handler": "in_signal_handler",
        "thread": "in_thread",
        "child": "in_child",
    }
    assert all(scope.complete for scope in scopes.values())


def test_inner_scope_takes_wall_time_and_lies_within_the_outer(forms):
    inner, outer = (scopes_by_name(forms)[name] for name in ("inner", "outer"))
    assert inner.duration >= 20 * MS
    assert outer.startTime < inner.startTime
    assert inner.startTime + inner.duration < outer.startTime + outer.duration


def test_scope_names_its_thread(forms):
    scopes = scopes_by_name(forms)
    assert scopes["thread"].thread_name == "worker"
    assert len({scopes[name].tid for name in ("outer", "thread", "child")}) == 3


thresholds = scenario(
    """
    cp $WORKLOADS/scopes $BUILD/lib/libjfrprof.so.1 "$TMPDIR"
    export LD_LIBRARY_PATH=$TMPDIR
    record() { jfrprof record "$@" -- "$TMPDIR/scopes" five_slow; }
    record -o out.jfr --set 'jfrprof.Latency#threshold=20 ms' --stalls 20ms
    record -o never.jfr --set 'jfrprof.Latency#threshold=infinity'
    record -o disabled.jfr --set 'jfrprof.Latency#enabled=false'
    """,
    on="counting",
)


def test_threshold_keeps_exactly_the_five_slow_scopes(thresholds):
    scopes = thresholds.recording().events("jfrprof.Latency")
    assert sorted(scope.name for scope in scopes) == [f"slow {n}" for n in range(5)]
    stalls = [
        s for s in thresholds.recording().events("jfrprof.Stall") if "sleep_ms" in s.functions
    ]
    assert len(stalls) == 5
    for scope, stall in zip(scopes, stalls):
        assert scope.duration >= 30 * MS and stall.duration >= 29 * MS
        assert scope.startTime <= stall.startTime
        assert stall.startTime + stall.duration <= scope.startTime + scope.duration
    # On the one CPU the recorder may run in the middle of a scope, outside its sleep.
    extra = sorted(scope.duration - stall.duration for scope, stall in zip(scopes, stalls))
    assert extra[2] < MS and extra[-1] < 20 * MS


@pytest.mark.parametrize("name", ["never.jfr", "disabled.jfr"])
def test_no_scopes_when_none_are_wanted(thresholds, name):
    assert not scopes_by_name(thresholds, name)


flood = scenario(
    """
    mkfifo "$TMPDIR/go"
    exec 5<>"$TMPDIR/go"
    jfrprof record -o out.jfr --set Latency#throttle=off -- $WORKLOADS/scopes flood <&5 >out.txt &
    recorder=$!
    wait_for test -s out.txt
    kill -STOP $recorder
    echo >&5
    wait_for grep -q scopes out.txt
    kill -CONT $recorder
    wait $recorder
    """
)


def test_unthrottled_flood_is_counted_and_leaves_room_for_cpu_samples(flood):
    recording = flood.recording()
    losses = recording.events("jfrprof.EventsLost")
    lost = sum(loss.count for loss in losses if loss.event == "jfrprof.Latency")
    assert lost > 0
    assert len(recording.events("jfrprof.Latency")) + lost == flood.values("out.txt")["scopes"]
    assert recording.samples and recording.lost_samples == 0


shared = scenario(
    """
    jfrprof start --name box --repository repo -a --cpu 100ms --max-size 4M \\
        --dump-on latency=1s --dump-dir dumps
    recorder=$(pgrep -x jfrprof)
    $WORKLOADS/cpu_until_file end &
    echo "neighbour $!"
    wait_for stat_reaches stacks_complete $(($(cat /sys/class/misc/jfrprof/stats/stacks_complete) + 30))
    echo "began $(date +%s%N)"
    $WORKLOADS/scopes endless_names &
    wait_for compgen -G 'dumps/*-latency.jfr' >/dev/null
    # Nothing drains the rings for a while, and another program's scopes must still fit.
    kill -STOP $recorder
    $WORKLOADS/scopes five_slow
    sleep 1
    kill -CONT $recorder
    sleep 3
    jfrprof dump box -o during.jfr
    touch end
    wait
    jfrprof stop box -o out.jfr
    """,
    on=["6.12", "debug"],
    timeout=180,
)


def scopes_of(run, pid, name="out.jfr"):
    return [
        e for e in run.recording(name).events("jfrprof.Latency") if e.eventThread.processId == pid
    ]


def test_a_flood_leaves_the_others_history_samples_and_scopes(shared):
    values, recording = shared.values(), shared.recording()
    theirs = [sample for sample in recording.samples if sample.tid == values["neighbour"]]
    assert min(sample.startTime for sample in theirs) < values["began"]
    lost = [e.tid for e in recording.events("jdk.CPUTimeSamplesLost") if e.eventThread]
    assert values["neighbour"] not in lost
    assert shared.path("out.jfr").stat().st_size < 1 << 20
    others = [e for e in recording.events("jfrprof.Latency") if "five_slow" in e.functions]
    assert {f"slow {n}" for n in range(5)} <= {scope.name for scope in others}
    losses = recording.events("jfrprof.EventsLost")
    assert any(loss.reason.startswith("thinned") for loss in losses)


def test_a_flood_keeps_its_count_and_its_slow_scope_fires_the_trigger(shared):
    values = shared.values()
    count = sum(1 + scope.mergedCount for scope in scopes_of(shared, values["pid"]))
    # The ring may fill up once, while the recorder is stopped. What that costs must be counted.
    losses = shared.recording().events("jfrprof.EventsLost")
    refused = [loss["count"] for loss in losses if loss.reason == "the ring was full"]
    assert len(refused) <= 1
    assert count + sum(refused) == pytest.approx(values["scopes"], rel=0.02)
    (dump,) = shared.path("dumps").glob("*.jfr")
    assert "slow" in {
        scope.name for scope in scopes_of(shared, values["pid"], f"dumps/{dump.name}")
    }
