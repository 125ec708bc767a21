"""The time left. The tracker is told the time, so nothing here waits."""

import pytest

from workbench.base.events import JobStep, steps_named
from workbench.base.keys import key_of
from workbench.records.report.progress import fewer_steps, progress_line, shown_steps
from workbench.stages.reuse import Reuse, Savings
from workbench.stages.tracker import Tracker


def counted(tracker, times, *, first=0, total=100, **options):
    for done, now in enumerate(times, first):
        tracker.report(now, "verify", "", (done, total), **options)
    return tracker.describe(times[-1], 0, 0).count.seconds_left


def test_a_count_gives_its_time_left_without_the_time_to_load():
    tracker = Tracker(Savings())
    assert counted(tracker, [0, 30, 32]) is None
    assert counted(tracker, [34], first=3) == pytest.approx(97 * 2)
    assert progress_line(tracker.describe(35, 0, 0)) == "Verifying (about 3 min left), 35 s"
    assert tracker.describe(60, 0, 0).count.seconds_left is None  # it is stuck


def test_a_count_with_no_total_has_no_time_left_and_a_time_limit_ends_one():
    assert counted(Tracker(Savings()), [0, 2, 4, 6], total=0) is None
    assert counted(Tracker(Savings()), [0, 2, 4, 6], within=9) == 9


def test_items_from_the_cache_do_not_set_the_rate():
    earlier, reuse = Reuse(lambda: None), Reuse(lambda: None)
    earlier.turn_on()
    reuse.turn_on()
    tracker = Tracker(reuse.savings)
    for done in range(50):
        earlier.once(key_of(done), int, int)
        tracker.report(done / 10, "verify", "", (done, 100))
        reuse.once(key_of(done), int, int)
    assert tracker.describe(5, 0, 0).count.seconds_left is None
    assert counted(tracker, [5, 8, 11, 14], first=50) == pytest.approx(47 * 3)


def test_uneven_items_count_by_their_weights():
    tracker = Tracker(Savings())
    tracker.report(0, "compile", "", (0, 2), weights=(0, 4))
    tracker.report(30, "compile", "", (1, 2), weights=(3, 4))
    assert tracker.describe(32, 0, 0).count.seconds_left == pytest.approx(8)


def test_the_jobs_time_left_is_given_only_while_earlier_times_are_a_guide():
    savings = Savings()
    tracker = Tracker(savings)
    tracker.expect(steps_named("Prepare", "Compile", "Verify"), [2, 60, 20])
    tracker.begin("Compile", 5, "compile")

    def left(now):
        return tracker.describe(now, 0, 0).seconds_left

    assert left(6) is None  # the cache may yet hold it all
    savings.is_working = True
    assert (left(15), left(70), left(100)) == (70, 20, None)
    savings.seconds = 40
    assert (left(15), left(45)) == (None, 20)


def test_only_the_running_part_is_spelt_out_and_the_running_step_always_fits():
    steps = [JobStep(name, part) for part in ("a", "b", "c") for name in ("Compile", "Verify")]
    tracker = Tracker(Savings())
    tracker.expect([JobStep("Prepare"), *steps, JobStep("Publish")])
    with tracker.part("b"):
        tracker.begin("Verify", 1, "verify")
        tracker.begin("Compile", 2, "compile")  # as in a repair
    shown = shown_steps(tracker.describe(2, 0, 0).steps)
    assert [each.name for each in shown] == ["Prepare", "a", "b: Compile", "Verify", "c", "Publish"]
    assert [(each.name, each.state) for each in fewer_steps(shown, 1)] == [
        ("3 done", "done"),
        ("b: Verify", "running"),
        ("2 more", "waiting"),
    ]
