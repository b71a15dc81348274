# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug build repeats each walk without its shortcuts, and warns if the stacks differ."""

from framework import scenario

both_ways = scenario(
    """
    parameters=/sys/module/jfrprof/parameters
    echo 1 >$parameters/check_walks
    cat >programs <<END
    sqlite3 -cmd '.parameter set @rows 20000' <$TOP/tests/workloads/query.sql
    echo 300 | /usr/bin/python3 -S $TOP/tests/workloads/bench_target.py
    luajit $TOP/tests/workloads/traces.lua 0.5
    printf 'stack 600 100000000\\\\npaths 2000 50000\\\\n' | $WORKLOADS/bench_target_fp
    END
    jfrprof record --cpu 2ms -o out.jfr -- sh -e programs >/dev/null
    echo "checked $(<$parameters/nr_checked_walks)"
    """,
    on=["debug"],
)


def test_quick_walks_give_the_plain_walks_stacks(both_ways):
    samples = both_ways.recording().samples
    # A sample that stands for several periods is in the file once for each.
    assert both_ways.values()["checked"] >= len({s.startTime for s in samples}) / 2 >= 200
    for function in "sqlite3VdbeExec", "work", "lua_pcall", "link_a1", "descend":
        assert any(function in sample.functions for sample in samples), function
