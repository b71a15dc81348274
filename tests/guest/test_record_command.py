# SPDX-License-Identifier: GPL-2.0-or-later
"""`record -- CMD` as a wrapper: streams, statuses, signals, rights, and the errors before CMD."""

import re
import shlex

import pytest
from framework import jfr, scenario

statuses = scenario(
    """
    echo hello | jfrprof record -o streams.jfr -- sh -c 'cat; echo own >&2; exit 7' \\
        >streams.out 2>streams.err || echo "exit $?"
    echo "signal $(status_of jfrprof record -o signal.jfr -- sh -c 'kill -USR1 $$')"

    yes | head -c 100000 >reused.jfr
    jfrprof record --cpu off -o reused.jfr -- ls /proc/self/fd >descriptors
    ls /proc/self/fd >descriptors.plain
    stat -c 'mode %a' streams.jfr
    stat -c 'reused_mode %a' reused.jfr
    env --ignore-signal=HUP,CHLD grep -E '^(Sig[BI]|THP)' /proc/self/status >masks.plain
    env --ignore-signal=HUP,CHLD jfrprof record -o /dev/null -- \\
        grep -E '^(Sig[BI]|THP)' /proc/self/status >masks
    SUDO_UID=1234 SUDO_GID=1234 jfrprof record -o user.jfr --user nobody -- \\
        sh -c 'id -un; echo $HOME; grep CapEff /proc/self/status' >user
    stat -c 'owner %u' user.jfr
    uname -r >release
    """
)

refusals = scenario(
    """
    refused() {
        local name=$1
        shift
        echo "$name $(status_of "$@" 2>"$name.err")"
    }
    echo precious >kept.jfr
    refused unknown jfrprof record -o kept.jfr -- no-such-program
    refused unknown_new jfrprof record -o new.jfr -- no-such-program
    refused not_executable jfrprof record -o kept.jfr -- ./kept.jfr
    refused unwritable jfrprof record -o /usr/out.jfr -- touch ran
    refused pipe jfrprof record -o >(cat) -- touch ran
    refused period jfrprof record -o kept.jfr --cpu 1us -- touch ran
    refused threshold jfrprof record -o kept.jfr --stalls 1us -- touch ran
    refused no_rights setpriv --reuid 65534 jfrprof record --source module -o kept.jfr -- touch ran
    rmmod jfrprof
    refused no_module jfrprof record --source module -o kept.jfr -- touch ran
    insmod "$JFRPROF_KO"
    """
)

endings = scenario(
    """
    more_samples() {
        read -r samples </sys/class/misc/jfrprof/stats/samples
        wait_for stat_reaches samples $((samples + 30))
    }
    for signal in INT TERM; do
        jfrprof record -o $signal.jfr -- $WORKLOADS/cpu_until_file never &
        more_samples
        kill -$signal $!
        wait $! || echo "$signal $?"
    done

    # With job control the signal is not ignored, and reaches the whole group as Ctrl-C does.
    set -m
    jfrprof record -o group.jfr -- $WORKLOADS/cpu_until_file never &
    set +m
    more_samples
    grep -h CapPrm /proc/$!/task/*/status >capabilities
    kill -INT -- -$!
    wait $! || echo "group $?"

    jfrprof record -o killed.jfr -- sh -c "$WORKLOADS/cpu_until_file end; touch survived" &
    more_samples
    kill -KILL $!
    touch end
    wait_for test -e survived

    jfrprof record -o timed.jfr --duration 1s -- sh -c "$WORKLOADS/cpu_until_file over; exit 3" \\
        2>timed.err &
    wait_for test -s timed.err
    cp timed.jfr timed-copy.jfr
    touch over
    wait $! || echo "timed $?"
    """
)

full_disk = scenario(
    """
    module_stats >before
    mkdir small
    mount -t tmpfs -o size=1m none small
    trap 'umount small' EXIT
    jfrprof record -o small/out.jfr --cpu 1ms -- $WORKLOADS/cpu_until_file end 2>messages &
    wait_for test -s small/out.jfr
    cat /dev/zero >small/filler || true
    wait_for grep -q 'No space' messages
    cp small/out.jfr while-full.jfr
    rm small/filler
    wait_for grep -q 'works again' messages
    touch end
    wait $!
    cp small/out.jfr .
    module_stats
    """
)


def test_streams_and_statuses_pass_through(statuses):
    assert statuses.text("streams.out") == "hello\n"
    assert statuses.values()["exit"] == 7
    assert statuses.values()["signal"] == 128 + 10


def test_the_only_message_is_the_closing_line(statuses):
    own, closing = statuses.text("streams.err").splitlines()
    line = r"jfrprof: (\d+) samples, .*stacks.*, (\d+) lost, ([\d.]+) KiB in streams.jfr \(.* s\)"
    samples, lost, size = re.fullmatch(line, closing).groups()
    assert own == "own"
    assert int(lost) == statuses.recording("streams.jfr").lost_samples
    assert int(samples) == len(statuses.recording("streams.jfr").samples)
    assert float(size) == pytest.approx(statuses.path("streams.jfr").stat().st_size / 1024, abs=0.1)


def test_the_command_inherits_no_descriptor_and_no_signal_state_of_ours(statuses):
    assert statuses.text("descriptors") == statuses.text("descriptors.plain")
    assert statuses.text("masks") == statuses.text("masks.plain")


def test_a_recording_is_private_to_whoever_asked_for_it(statuses):
    values = statuses.values()
    assert (values["mode"], values["reused_mode"], values["owner"]) == (600, 600, 1234)


def test_a_recording_without_samples_replaces_a_longer_file(statuses):
    assert statuses.recording("reused.jfr").samples == []
    assert "jdk.ActiveSetting" in jfr("print", statuses.path("reused.jfr"))


def test_user_runs_the_command_without_our_rights(statuses):
    assert statuses.text("user").split() == ["nobody", "/nonexistent", "CapEff:", "0" * 16]


def test_the_file_says_where_it_came_from(statuses):
    (info,) = statuses.recording("reused.jfr").events("jfrprof.RecordingInfo")
    assert info.kernel == statuses.text("release").strip() and info.host
    assert info.commandLine == "jfrprof record --cpu off -o reused.jfr -- ls /proc/self/fd"
    assert info.target == "ls /proc/self/fd"
    (info,) = statuses.recording("signal.jfr").events("jfrprof.RecordingInfo")
    assert shlex.split(info.target) == ["sh", "-c", "kill -USR1 $$"]


@pytest.mark.parametrize(
    "name, status, words",
    [
        ("unknown", 127, ["no-such-program", "PATH"]),
        ("not_executable", 126, ["./kept.jfr", "Permission denied"]),
        ("unwritable", 1, ["/usr/out.jfr", "Read-only", "-o"]),
        ("pipe", 1, ["pipe", "-o"]),
        ("period", 1, ["1 us", "min_period_ns"]),
        ("threshold", 1, ["1 us", "--stalls"]),
        ("no_rights", 1, ["CAP_PERFMON", "sudo"]),
        ("no_module", 1, ["/dev/jfrprof", "modprobe"]),
    ],
)
def test_a_refusal_is_one_line_with_the_remedy(refusals, name, status, words):
    (line,) = refusals.text(f"{name}.err").splitlines()
    assert refusals.values()[name] == status
    assert all(word in line for word in words), line


def test_a_refusal_runs_nothing_and_leaves_files_alone(refusals):
    assert refusals.text("kept.jfr") == "precious\n"
    assert not refusals.path("new.jfr").exists()
    assert not refusals.path("ran").exists()


@pytest.mark.parametrize("name, status", [("INT", 143), ("TERM", 143), ("group", 130)])
def test_a_signal_ends_the_command_and_leaves_a_whole_file(endings, name, status):
    recording = endings.recording(f"{name}.jfr")
    assert endings.values()[name] == status
    assert len(recording.samples) >= 30
    assert [event.reason for event in recording.events("jdk.Shutdown")] != []


def test_every_thread_of_the_recorder_has_only_the_capabilities_it_needs(endings):
    dac_read_search, kill, sys_ptrace, perfmon = 2, 5, 19, 38
    masks = [int(line.split()[1], 16) for line in endings.text("capabilities").splitlines()]
    assert set(masks) == {sum(1 << bit for bit in (dac_read_search, kill, sys_ptrace, perfmon))}


def test_the_command_survives_the_recorder_and_the_file_is_valid(endings):
    assert endings.path("survived").exists()
    assert endings.recording("killed.jfr").events("jfrprof.RecordingInfo")


def test_duration_closes_the_file_and_then_waits_for_the_command(endings):
    recording = endings.recording("timed-copy.jfr")
    assert endings.values()["timed"] == 3
    assert endings.path("timed.jfr").read_bytes() == endings.path("timed-copy.jfr").read_bytes()
    assert [event.reason for event in recording.events("jdk.Shutdown")] == ["The duration is over"]
    assert recording.samples


def test_a_full_disk_is_reported_once_and_survived(full_disk):
    warning, recovery, _closing = full_disk.text("messages").splitlines()
    recording = full_disk.recording("out.jfr")
    assert "small/out.jfr" in warning and "free some space" in warning
    assert "works again; failed writes: " in recovery
    assert len(full_disk.recording("while-full.jfr").samples) < len(recording.samples)
    taken = full_disk.values()["periods"] - full_disk.values("before")["periods"]
    assert len(recording.samples) + recording.lost_samples == taken
