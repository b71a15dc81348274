"""CPU samples against the threads' own CPU clocks, in the guest where time is exact."""

import pytest

from framework import scenario

PERIODS = {"100us": 100_000, "1ms": 1_000_000, "10ms": 10_000_000}

# No thread ends near a whole number of periods, where the time to exit could add one.
shares = scenario(
    """
    record() {
        jfrprof record -o $1.jfr --cpu $1 --set jdk.CPUTimeSample#enabled=true \\
            -- $WORKLOADS/cpu_shares $2 >$1.txt
    }
    record 100us 40050
    record 1ms 100500
    record 10ms 305000
    """,
    on="counting",
)

cycle = scenario(
    "jfrprof record -o out.jfr --cpu 100us -- $WORKLOADS/cpu_cycle 100 2500", on="counting"
)


def samples_of(run, period, thread):
    tid = run.values(f"{period}.txt")[f"{thread}.tid"]
    return [e for e in run.recording(f"{period}.jfr").events("jdk.CPUTimeSample") if e.tid == tid]


def sampled_ns(run, period, thread):
    return sum(event.samplingPeriod for event in samples_of(run, period, thread))


@pytest.mark.parametrize("period", PERIODS)
def test_periods_add_up_to_each_threads_cpu_clock(shares, period):
    for thread in "heavy", "light":
        clock = shares.values(f"{period}.txt")[f"{thread}.ns"]
        assert abs(sampled_ns(shares, period, thread) - clock) <= max(clock / 100, PERIODS[period])


@pytest.mark.parametrize("period", PERIODS)
def test_nearly_every_period_has_a_real_sample(shares, period):
    for thread in "heavy", "light":
        real = [e for e in samples_of(shares, period, thread) if e.functions and not e.failed]
        assert len(real) >= 0.95 * sampled_ns(shares, period, thread) / PERIODS[period] > 0


@pytest.mark.parametrize("period", PERIODS)
def test_threads_burning_three_to_one_beside_a_sleeper_get_3_1_0(shares, period):
    heavy, light, sleeper = (sampled_ns(shares, period, t) for t in ("heavy", "light", "sleeper"))
    assert heavy / light == pytest.approx(3, rel=0.05)
    # Starting and ending a thread takes some CPU time, which may draw its one fair sample.
    assert shares.values(f"{period}.txt")["sleeper.ns"] < PERIODS["100us"]
    assert sleeper <= PERIODS[period]


def test_a_cycle_one_period_long_does_not_fall_into_step(cycle):
    samples = cycle.recording().samples
    three, one = (sum(f in e.functions for e in samples) for f in ("three_quarters", "one_quarter"))
    assert three + one == pytest.approx(2500, rel=0.02)
    # One standard deviation is 0.009.
    assert three / (three + one) == pytest.approx(0.75, abs=0.045)
