# SPDX-License-Identifier: GPL-2.0-or-later
"""Settings from flags and files, as they reach the sampler and the recording."""

import shutil
from pathlib import Path

import pytest
from framework import scenario

MS = 1_000_000


def copy_jdk_settings(directory):
    shipped = Path(shutil.which("jfr")).resolve().parent.parent / "lib/jfr"
    shutil.copy(shipped / "default.jfc", directory)
    shutil.copy(shipped / "profile.jfc", directory)
    text = (shipped / "default.jfc").read_text().replace("\n", "\r\n")
    (directory / "windows.jfc").write_bytes(text.encode("utf-16"))


files = scenario(
    """
    for name in default windows profile; do
        jfrprof record -o $name.jfr --settings "$INPUT/$name.jfc" -- true 2>$name.err
    done
    jfrprof record -o flags.jfr --cpu 3ms --stalls off --settings profile -- true
    jfrprof record -o ours.jfr -- true
    jfrprof record -o stackless.jfr --cpu 1ms --set 'jdk.ExecutionSample#stackTrace=false' -- \\
        $WORKLOADS/cpu_shares 10000
    jfrprof record -o user.jfr --cpu 1ms --no-kernel -- $WORKLOADS/short_threads 200 10
    """,
    prepare=copy_jdk_settings,
)

weighted = scenario(
    """
    record() {
        jfrprof record -o "$1.jfr" --set 'jdk.CPUTimeSample#enabled=true' \\
            --set "jdk.CPUTimeSample#throttle=$2" -- $WORKLOADS/cpu_shares "$3" >"$1.out"
    }
    record period 1ms 50000
    record rate 500/s 20000
    record none 0/s 10000
    """,
    on=["counting"],
)

hotplug = scenario(
    """
    more_samples() {
        read -r samples </sys/class/misc/jfrprof/stats/samples
        wait_for stat_reaches samples $((samples + 50))
    }
    jfrprof record -o out.jfr --set 'jdk.CPUTimeSample#enabled=true' --cpu 200/s -- \\
        $WORKLOADS/cpu_until_file end &
    more_samples
    echo 0 >/sys/devices/system/cpu/cpu1/online
    wait_for grep -q 'usable CPUs changed' out.jfr
    more_samples
    touch end
    wait $!
    """
)

# The sleep leaves the recorder nothing to pay for, so the period comes back.
budget = scenario(
    """
    cp $WORKLOADS/cpu_shares .
    jfrprof record -o out.jfr --cpu 100us --max-overhead 0.5% -- \\
        sh -c './cpu_shares 400000; sleep 6'
    """,
    on=["counting"],
)


def setting(recording, event, name):
    values = {
        active.value
        for active in recording.events("jdk.ActiveSetting")
        if (active.id, active.name) == (recording.type_ids[event], name)
    }
    (value,) = values
    return value


@pytest.mark.parametrize(
    "name, period", [("default", "20 ms"), ("windows", "20 ms"), ("profile", "10 ms")]
)
def test_the_jdks_files_load_quietly_and_set_the_period(files, name, period):
    assert len(files.text(f"{name}.err").splitlines()) == 1
    assert setting(files.recording(f"{name}.jfr"), "jdk.ExecutionSample", "period") == period


def test_flags_win_over_the_file_wherever_they_stand(files):
    recording = files.recording("flags.jfr")
    assert setting(recording, "jdk.ExecutionSample", "period") == "3 ms"
    assert setting(recording, "jfrprof.Stall", "enabled") == "false"
    assert setting(recording, "jdk.ObjectAllocationSample", "enabled") == "true"


def test_the_default_is_execution_samples_at_10_ms(files):
    recording = files.recording("ours.jfr")
    assert setting(recording, "jdk.ExecutionSample", "period") == "10 ms"
    assert setting(recording, "jdk.CPUTimeSample", "enabled") == "false"


def test_stacks_or_their_kernel_frames_can_be_left_out(files):
    stackless = files.recording("stackless.jfr").samples
    assert stackless and not any(sample.functions for sample in stackless)
    samples = files.recording("user.jfr").samples
    frames = [f for s in samples if s.stackTrace for f in s.stackTrace.frames]
    assert frames and not any(frame.type == "Kernel" for frame in frames)


@pytest.mark.parametrize("name, period_ns", [("period", MS), ("rate", 2 * MS)])
def test_cpu_time_samples_carry_their_period(weighted, name, period_ns):
    recording, values = weighted.recording(f"{name}.jfr"), weighted.values(f"{name}.out")
    samples = [s for s in recording.events("jdk.CPUTimeSample") if s.tid == values["heavy.tid"]]
    assert recording.events("jdk.ExecutionSample") == []
    assert min(sample.samplingPeriod for sample in samples) == period_ns
    # The last one has no stack if it fell due as the thread exited.
    assert not any(sample.failed or sample.biased for sample in samples[:-1])
    assert sum(s.samplingPeriod for s in samples) == pytest.approx(
        values["heavy.ns"], abs=1.5 * period_ns
    )


def test_a_rate_of_zero_takes_no_samples(weighted):
    assert weighted.recording("none.jfr").samples == []


def test_a_rate_follows_the_number_of_cpus(hotplug):
    recording = hotplug.recording("out.jfr")
    (change,) = recording.events("jfrprof.PeriodChange")
    before = [s.samplingPeriod for s in recording.samples if s.startTime < change.startTime]
    after = [s.samplingPeriod for s in recording.samples if s.startTime > change.startTime]
    assert (change.previousPeriod, change.period) == (10 * MS, 5 * MS)
    assert (min(before), min(after)) == (10 * MS, 5 * MS)


def test_the_budget_lengthens_the_period_and_restores_it(budget):
    changes = budget.recording("out.jfr").events("jfrprof.PeriodChange")
    assert changes[0].overhead > 0.005
    assert changes[0].period > changes[0].previousPeriod == 100_000
    assert changes[-1].period == 100_000


def test_weights_stay_right_under_the_budget(budget):
    values, recording = budget.values(), budget.recording("out.jfr")
    lengthened_at = recording.events("jfrprof.PeriodChange")[0].startTime
    samples = [sample for sample in recording.samples if sample.tid == values["heavy.tid"]]
    assert sum(sample.startTime > lengthened_at for sample in samples) > 0.05 * len(samples)
    assert len(samples) * 100_000 == pytest.approx(values["heavy.ns"], rel=0.01)
