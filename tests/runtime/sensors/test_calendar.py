from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from askance.core.sensors.calendar import SLOTS, Calendar

CLOCKS_CHANGE = datetime(2026, 3, 29, tzinfo=ZoneInfo("Europe/Berlin")).timestamp()


@given(
    st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kathmandu"]),
    st.lists(st.integers(-20 * 86400, 20 * 86400), min_size=1, max_size=6),
)
def test_slots_follow_the_local_clock_across_daylight_saving(zone, offsets):
    times, calendar = CLOCKS_CHANGE + np.array(offsets), Calendar(zone)
    local = [datetime.fromtimestamp(time, ZoneInfo(zone)) for time in times]
    wanted = [at.weekday() * 96 + at.hour * 4 + at.minute // 15 for at in local]
    one_by_one = [np.arange(SLOTS)[calendar.slots(time[None])].item() for time in times]
    assert one_by_one == calendar.numbers(times).tolist() == wanted


def test_a_clock_far_out_of_range_still_gives_a_slot():
    slots = Calendar("Europe/Berlin").numbers(np.array([-1e12, 0.0, 1e15]))
    assert ((slots >= 0) & (slots < SLOTS)).all()
