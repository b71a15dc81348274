"""The shipped unit under a real systemd, which runs as process 1 of a container in the guest."""

from framework import built, scenario
from framework.build import make

TARGETS = ["sysinit", "basic", "shutdown"]
SERVICE = """[Service]
ExecStart={program} phases
Restart=always
RestartSec=1
"""


def install(inputs):
    make("install", PREFIX=inputs / "prefix", KDIR="/nonexistent")
    units = inputs / "prefix/lib/systemd/system"
    for target in TARGETS:
        (units / f"{target}.target").write_text("[Unit]\n")
    program = built("tests/workloads/troubled")
    (units / "app.service").write_text(SERVICE.format(program=program))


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
    has_restarted() { pgrep -x jfrprof | grep -qvx $recorder; }

    inside systemctl start jfrprof@app
    wait_for has_samples
    recorder=$(pgrep -x jfrprof)
    pkill -SEGV -x troubled
    wait_for inside sh -c 'cp /var/lib/jfrprof/app.dumps/*-crash.jfr crash.jfr 2>/dev/null'
    wait_for has_restarted
    wait_for has_samples
    inside jfrprof dump app -o both.jfr
    inside systemctl stop jfrprof@app
    inside systemctl show -p Result jfrprof@app >result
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
