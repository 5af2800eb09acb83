import pytest

from askance.core.errors import AskanceError
from askance.core.events import Alert, Finding
from askance.core.windows.alerts import WindowAlerts
from askance.protocol.packing import pack, unpack


@pytest.fixture
def episodes():
    episodes, found = WindowAlerts(), (Finding("x", 3.0, 1.0),)
    episodes.begin(Alert(id="a", kind="unusual", start=5.0, peak=2.0, sensors=found, message=""))
    return episodes


def test_a_short_lull_does_not_end_an_episode_and_a_longer_one_does(episodes):
    assert episodes.calm(6, True) + episodes.calm(7, True) == []
    assert episodes.extend(4.0, 8)
    (ended,) = episodes.calm(9, True) + episodes.calm(10, True) + episodes.calm(11, True)
    assert (ended.end, ended.peak, ended.outcome) == (11, 4.0, "recovered")
    assert episodes.book.open_alerts() == []


def test_lost_data_is_not_called_a_recovery_and_a_clock_set_back_ends_nothing_early(episodes):
    (ended,) = [event for time in (1, 2, 3) for event in episodes.calm(time, False)]
    assert (ended.end, ended.outcome) == (5, "cannot assess")


def test_a_change_called_normal_alerts_again_only_if_it_gets_much_worse(episodes):
    assert [event.outcome for event in episodes.apply("a", "normal", 6)] == ["normal"]
    assert episodes.extend(3.9, 7)
    assert not episodes.extend(4.1, 8)


def test_an_open_episode_survives_a_restart(episodes):
    restored = WindowAlerts()
    restored.restore(unpack(pack(episodes.state()), dict))
    assert restored.book.open_alerts() == episodes.book.open_alerts()
    restored.book.check_known("a")
    with pytest.raises(AskanceError, match="no open or recent alert 'b'"):
        restored.book.check_known("b")
