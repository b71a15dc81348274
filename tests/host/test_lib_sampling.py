"""Which blocks the libraries sample and which frees they report, against a mock of the device."""

import math

import pytest
from framework import built
from mock_device import MALLOC_LIBRARY, Alloc, Device, Free, Query, unfreed, weight

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
AT_1000 = [4, 7, 10, 14, 17, 20]


@pytest.fixture
def device(tmp_path):
    return Device(tmp_path)


def places(step, allocs, session=1):
    return [int(step("find_block", a.address)) for a in allocs if a.session == session]


def assert_count_near(count, expected):
    assert abs(count - expected) < 5 * math.sqrt(expected)


@pytest.mark.parametrize("how", ["keep_malloc", "keep_malloc_and_calloc"])
def test_fixed_interval_picks_the_blocks_that_reach_each_point(device, how):
    device.set(1000, fixed_blocks=300)
    with device.steps() as step:
        step(how, 20, 300)
        assert places(step, device.take(Alloc)) == AT_1000


@pytest.mark.parametrize("buffer_size", [200, 300, 450, 1000, 1024, 6000, 65536])
def test_arena_buffer_size_does_not_change_the_sampled_blocks(device, buffer_size):
    device.set(1000, fixed_blocks=300)
    with device.steps(preload=False) as step:
        step("fill_arena", buffer_size, 300)
        assert places(step, device.take(Alloc)) == AT_1000


def test_second_session_has_its_own_points(device):
    device.set(1000, 700, fixed_blocks=300)
    with device.steps() as step:
        step("keep_malloc", 20, 300)
        allocs = device.take(Alloc)
        assert places(step, allocs, session=1) == AT_1000
        assert places(step, allocs, session=2) == [3, 5, 7, 10, 12, 14, 17, 19]


@pytest.mark.parametrize("before", [(), (GIB,)])
def test_new_interval_applies_within_a_mebibyte(device, before):
    device.set(*before)
    with device.steps() as step:
        step("churn", 1, 64)
        device.set(4 * KIB)
        step("churn", MIB // 64, 64)
        device.take()
        step("churn", 4 * MIB // 64, 64)
        assert_count_near(len(device.take(Alloc)), 1024 * (1 - 32 / 4096))


def test_periodic_sizes_are_sampled_by_their_bytes(device):
    device.set(4 * KIB)
    with device.steps() as step:
        step("churn_16_and_24", 4_000_000)
    allocs = device.take(Alloc)
    assert len(allocs) > 10_000
    assert sum(a.size == 16 for a in allocs) / len(allocs) == pytest.approx(0.4, abs=0.02)
    assert sum(map(weight, allocs)) == pytest.approx(80_000_000, rel=0.05)


@pytest.mark.parametrize("size", [100 * KIB, 4 * MIB, 12 * MIB])
def test_interval_above_the_longest_countdown_stays_exponential(device, size):
    device.set(4 * MIB, 300 * KIB)
    with device.steps() as step:
        step("churn", 40_000, size)
    allocs = device.take(Alloc)
    for session, interval in [(1, 4 * MIB), (2, 300 * KIB)]:
        expected = 40_000 * -math.expm1(-size / interval)
        assert_count_near(sum(a.session == session for a in allocs), expected)


@pytest.mark.parametrize("how", ["churn_in_threads", "churn_in_children"])
def test_first_block_of_a_thread_or_child_has_the_usual_chance(device, how):
    device.set(10_000)
    with device.steps() as step:
        step("churn", 1, 1)
        step(how, 600, 7_000)
    assert sum(a.size == 7_000 for a in device.take(Alloc)) == pytest.approx(302, abs=60)


def test_each_process_asks_once_per_generation(device):
    with device.steps() as step:
        assert [q.library for q in device.take(Query)].count(MALLOC_LIBRARY) == 1
        step("churn", 1000, MIB)
        step("churn_in_threads", 20, 64)
        assert not device.take()
        device.set()
        step("churn_in_threads", 20, 64)
        step("churn_in_children", 2, 64)
        assert len(queries := device.take(Query)) == len({q.pid for q in queries}) == 3


def test_frees_are_reported_only_when_wanted(device):
    device.set(1, frees=False)
    with device.steps() as step:
        step("churn", 10, 1000)
    calls = device.take((Alloc, Free))
    assert len(calls) == 10 and all(call.untracked for call in calls)


def test_every_tracked_block_is_freed_once_as_the_table_grows(device):
    device.set(1)
    with device.steps() as step:
        step("keep_malloc", 50_000, 100)
        allocs = device.take(Alloc)
        step("free_all")
        assert len(allocs) == 50_000 and not any(a.untracked for a in allocs)
        assert sorted(f.id for f in device.take(Free)) == [a.id for a in allocs]


def test_realloc_is_a_free_and_an_offer_unless_it_fails(device):
    device.set(1)
    with device.steps() as step:
        step("keep_malloc", 1, 1000)
        (first,) = device.take(Alloc)
        step("realloc_last", 2**63)
        assert not device.take()
        step("realloc_last", 900)
        freed, second = device.take()
        assert (freed.id, second.kind, second.size) == (first.id, "realloc", 900)
        step("realloc_last", 0)
        assert device.take() == [Free(second.pid, second.id)]


def test_block_freed_unseen_is_reported_when_its_address_is_sampled_again(device):
    device.set(1)
    with device.steps() as step:
        step("keep_malloc", 1, 1000)
        step("free_last_unseen")
        step("keep_malloc", 1, 1000)
    first, freed, second = device.take((Alloc, Free))
    assert first.address == second.address and first.id == freed.id != second.id


@pytest.mark.parametrize("at_start, fewest, most", [((), 55_000, 87_040), ((1,), 150_000, 150_000)])
def test_room_for_blocks_is_set_at_start_up_and_the_rest_are_untracked(
    device, at_start, fewest, most
):
    device.set(*at_start)
    with device.steps() as step:
        device.set(1)
        step("churn", 1, 2 * MIB)
        device.take()
        step("keep_malloc", 150_000, 100)
        tracked = [a.id for a in device.take(Alloc) if not a.untracked]
        step("free_all")
        assert fewest <= len(tracked) <= most
        assert sorted(f.id for f in device.take(Free)) == tracked


def test_call_is_repeated_when_its_argument_was_paged_out(device):
    device.set(1, paged_out=True)
    with device.steps() as step:
        step("keep_malloc", 3, 1000)
        step("free_all")
    assert [type(call) for call in device.take((Alloc, Free))] == [Alloc] * 3 + [Free] * 3


@pytest.mark.parametrize("absent", [False, True])
def test_no_system_call_after_start_up(device, absent):
    device.set(absent=absent)
    with device.steps() as step:
        before = device.system_calls
        device.set(1, threshold=0)
        step("churn", 100, MIB)
        step("keep_malloc", 20_000, 100)
        step("churn_in_threads", 2, 64)
        step("churn_in_children", 2, 64)
        step("run_scopes", 10)
        assert bool(device.take(Alloc)) != absent
        assert device.system_calls == before


def test_arena_example_reports_its_blocks_and_their_reset(device):
    device.set(8 * KIB)
    truth = dict(map(str.split, device.run(built("examples/arena"), preload=False).splitlines()))
    calls = device.take()
    tokens = [call for call in calls if isinstance(call, Alloc) and call.size == 24]
    assert sum(map(weight, tokens)) == pytest.approx(int(truth["parse_request"]), rel=0.1)
    assert {(a.kind, a.size) for a in unfreed(calls)} == {("arena", 8000)}
    assert sum(map(weight, unfreed(calls))) == pytest.approx(int(truth["cache_result"]), rel=0.1)
