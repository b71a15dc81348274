"""Parts of scenarios that record a target which is stuck."""


def record_deadlock(seen, found):
    """@seen.jfr sees two threads block, and @found.jfr finds them blocked. It leaves $target stuck,
    and $recorder still writing the first."""
    return f"""
    mkfifo go
    (read -r <go && exec $WORKLOADS/waits deadlock >stuck) &
    target=$!
    jfrprof record -o {seen}.jfr --stalls 20ms -p $target &
    recorder=$!
    wait_for test -s {seen}.jfr
    echo >go
    wait_for test -s stuck
    jfrprof record -o {found}.jfr --stalls 20ms --duration 300ms -p $target
    """


def record_held_mmap_lock(options):
    """Dumps a process that keeps its mmap lock, and one that works, into out.jfr. It prints
    `still_held 0` if the lock was kept throughout."""
    return f"""
    mkdir remote
    cp $WORKLOADS/held_mmap_lock $WORKLOADS/cpu_shares .
    $WORKLOADS/fickle_mount remote cpu_shares 0 shared $PWD/silent
    ./held_mmap_lock remote/data silent &
    holder=$!
    maps_hang() {{ [ $(status_of timeout -s KILL 1 grep -q nothing /proc/$holder/maps) = 137 ]; }}
    wait_for maps_hang

    jfrprof start --name held --repository repository {options} -p $holder,$$
    ./cpu_shares 50000 >/dev/null
    jfrprof dump held -o out.jfr
    jfrprof stop held
    echo still_held $(status_of maps_hang)
    rm silent
    wait $holder
    wait_for umount remote 2>/dev/null
    """
