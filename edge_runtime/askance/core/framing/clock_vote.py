"""Which clock a live site follows, when its sources and this machine disagree."""

from collections.abc import Sequence
from statistics import median_high

_UNSET_BEFORE_S = 631_152_000.0  # 1990


def choose_offset_s(
    votes_s: Sequence[float | None],
    wall_s: float,
    current_s: float,
    now_s: float,
    agreement_s: float,
) -> float:
    """Every clock is given as its offset from the monotonic one, which reads `now_s`.

    Each source has one vote. None, for one that has no stamps or none yet, is a vote for the wall
    clock, if that has been set. The wall clock wins a tie, and after it the current clock.

    >>> choose_offset_s([2e9, None], 1e9, 1e9, now_s=0, agreement_s=1)
    1000000000.0
    """
    known = [vote_s for vote_s in votes_s if vote_s is not None]
    if not known:
        return wall_s if votes_s else current_s

    def agreeing(candidate_s: float) -> list[float]:
        return [vote_s for vote_s in known if abs(vote_s - candidate_s) <= agreement_s]

    wall_is_set = now_s + wall_s >= _UNSET_BEFORE_S
    for_wall = len(agreeing(wall_s)) + (len(votes_s) - len(known)) * wall_is_set
    for_another = max(agreeing(current_s), agreeing(median_high(known)), key=len)
    return wall_s if for_wall >= len(for_another) else median_high(for_another)
