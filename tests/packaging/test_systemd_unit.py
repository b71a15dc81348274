"""The shipped unit under a real systemd, which runs as process 1 of a container in the guest."""

from framework import built, scenario
from framework.build import make

TARGETS = ["sysinit", "basic", "shutdown"]
SERVICE = """[Service]
ExecStart={program} phases
Restart=always
RestartSec=1
"""
# An instance of it has an escaped name, lives in a slice within a slice, and crashes as it starts.
TEMPLATE = """[Unit]
StartLimitIntervalSec=0
[Service]
Slice=data-hot.slice
ExecStart={program} stillborn
"""


def install(inputs):
    make("install", PREFIX=inputs / "prefix", KDIR="/nonexistent")
    units = inputs / "prefix/lib/systemd/system"
    for target in TARGETS:
        (units / f"{target}.target").write_text("[Unit]\n")
    program = built("tests/workloads/troubled")
    (units / "app.service").write_text(SERVICE.format(program=program))
    (units / "db@.service").write_text(TEMPLATE.format(program=program))
    wanted = r"db@15-main\x2da.service"
    (units / "both.target").write_text(f"[Unit]\nWants={wanted} jfrprof@{wanted}\n")


unit = scenario(
    """
    cat >boot <<'END'
    mount -t tmpfs none /var/lib
    umount -l /sys/fs/cgroup
    mount -t cgroup2 none /sys/fs/cgroup
    container=test SYSTEMD_UNIT_PATH=$INPUT/prefix/lib/systemd/system \\
        exec /lib/systemd/systemd --unit=app.service --show-status=no
    END
    mkdir /sys/fs/cgroup/box
    sh -c 'echo 0 >/sys/fs/cgroup/box/cgroup.procs
        exec unshare --cgroup --mount --pid --kill-child --mount-proc sh -e boot' &
    wait_for pgrep -x troubled
    systemd=$(pgrep -x systemd)
    inside() { nsenter -a -t $systemd --wd=$PWD "$@"; }
    has_samples() { jfrprof status --json | grep -Eq '"samples": ?[0-9]{2}'; }
    samples() { cat /sys/class/misc/jfrprof/stats/samples; }

    inside systemctl start jfrprof@app
    wait_for has_samples
    first=$(pgrep -x troubled)
    has_restarted() { pgrep -x troubled | grep -qvx $first; }
    pkill -SEGV -x troubled
    wait_for inside sh -c 'cp /var/lib/jfrprof/app.dumps/*-crash.jfr crash.jfr 2>/dev/null'
    wait_for has_restarted
    wait_for stat_reaches samples $(($(samples) + 20))
    inside jfrprof dump app -o both.jfr
    inside systemctl stop jfrprof@app
    inside systemctl show -p Result jfrprof@app >result
    inside systemctl stop app

    db='db@15-main\\x2da'
    has_failed() { inside systemctl is-failed -q "$db"; }
    inside systemctl start both.target
    wait_for has_failed
    inside systemctl start "$db"
    wait_for has_failed
    inside jfrprof dump "$db" -o instance.jfr
    echo "mistyped $(status_of inside jfrprof start --name no --unit ap 2>mistyped)"
    kill -9 $systemd
    """,
    prepare=install,
    timeout=180,
)


def test_a_crash_of_the_service_leaves_a_dump(unit):
    (signal,) = unit.recording("crash.jfr").events("jfrprof.FatalSignal")
    assert signal.name == "SIGSEGV"


def test_the_restarted_service_is_recorded_into_the_same_repository(unit):
    samples = unit.recording("both.jfr").samples
    assert len({sample.tid for sample in samples if "main" in sample.functions}) >= 2


def test_stopping_the_unit_is_no_failure(unit):
    assert unit.text("result").strip() == "Result=success"


def test_an_instance_in_another_slice_that_crashes_at_once_is_recorded_each_time(unit):
    recording = unit.recording("instance.jfr")
    signals = recording.events("jfrprof.FatalSignal")
    assert [(signal.name, "abort" in signal.functions) for signal in signals] == [
        ("SIGABRT", True)
    ] * 2
    assert recording.events("jfrprof.RecordingInfo")[0].target == (
        r"cgroup /data.slice/data-hot.slice/db@15-main\x2da.service"
    )


def test_a_mistyped_unit_is_a_wrong_command_line(unit):
    assert unit.values()["mistyped"] == 2 and "no service 'ap'" in unit.text("mistyped")
