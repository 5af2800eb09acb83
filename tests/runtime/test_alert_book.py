from typing import get_args

from hypothesis import given
from hypothesis import strategies as st

from askance.core.alerts import AlertBook, Cause
from askance.core.events import Alert
from askance.protocol.packing import pack, unpack


def book_with_an_alert():
    book = AlertBook()
    book.begin(Alert(id="a", kind="level", start=5.0, peak=2.0, sensors=(), message=""))
    return book


@given(st.lists(st.sampled_from(get_args(Cause)), max_size=6))
def test_whatever_happens_an_alert_is_raised_once_and_ends_once_aloud(causes):
    book, events = book_with_an_alert(), []
    for cause in [*causes, "recovered"]:
        events += book.take_events()
        state, book = unpack(pack(book.state()), dict), AlertBook()
        book.restore(state)
        book.apply("a", cause, 9.0)
    raised, ended = events + book.take_events()
    assert (raised.end, raised.since, ended.end) == (None, 5.0, 9.0)
    assert ended.outcome in (*causes, "recovered") and not book.active


def test_a_confirmed_fault_is_never_adopted():
    book = book_with_an_alert()
    assert [book.apply("a", cause, 6.0) for cause in ("fault", "adopted")] == ["confirmed"] * 2


def test_an_update_is_announced_only_while_the_alert_is_open():
    book = book_with_an_alert()
    book.update("a", announce=True, peak=3.0)
    book.apply("a", "normal", 6.0)
    book.update("a", announce=True, peak=4.0)
    assert [(event.peak, event.end) for event in book.events] == [(2, None), (3, None), (3, 6)]
