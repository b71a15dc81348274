"""Fifty real recorders, killed at random moments while they rotate every second.

What they lose is a matter of real time, so this belongs to `make soak` and not to `make test`.
Each is first given time to load the target's tables: until then its samples wait in memory, and
under emulation that can take more than the second that is allowed.
"""

from framework import scenario

SECOND = 1_000_000_000
LANES, ROUNDS = 5, 10

kills = scenario(
    f"""
    $WORKLOADS/troubled phases &
    target=$!
    has_samples() {{ grep -qs phase_ $1/*.jfr; }}
    lane() {{
        RANDOM=$1
        for round in $(seq {ROUNDS}); do
            name=$1-$round
            jfrprof start --foreground --name $name --repository $name --chunk-duration 1s \\
                -p $target 2>/dev/null &
            wait_for test -s $name/chunk-000000000002.jfr
            wait_for has_samples $name
            sleep $((RANDOM % 2)).$(printf %03d $((RANDOM % 1000)))
            echo "$name ${{EPOCHREALTIME/./}}000" >>killed_at
            kill -9 $!
            wait $! || true
        done
    }}
    echo 16 >/sys/module/jfrprof/parameters/max_sessions
    for number in $(seq {LANES}); do lane $number & lanes+=($!); done
    for pid in "${{lanes[@]}}"; do wait $pid; done
    kill $target
    for repository in */; do jfrprof dump ./$repository -o ${{repository%/}}.jfr; done
    """,
    timeout=300,
)


def test_each_repository_opens_and_lacks_a_second_at_most(kills):
    missing = {
        name: at - max(sample.startTime for sample in kills.recording(f"{name}.jfr").samples)
        for name, at in kills.values("killed_at").items()
    }
    print(f"\n{len(missing)} kills lost at most {max(missing.values()) / SECOND:.2f} s")
    assert len(missing) == LANES * ROUNDS
    assert max(missing.values()) <= SECOND, missing
