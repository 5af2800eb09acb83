"""Floors on real recordings. The benchmarks print the same figures beside the peers'."""

import numpy as np

from benchmarks.buildings import events, pointwise, season, skab
from benchmarks.buildings.faults import listed_faults
from benchmarks.buildings.product import config, read, run


def test_a_season_in_a_house(data):
    found = run(read("house/history.csv"), read("house/season.csv"), adapt=True)
    judged = season.judge(season.as_spells(found.alerts), listed_faults())
    assert len(judged.delays_s) >= 22 and judged.false <= 8


def test_a_pump_rig(data):
    cases, settings = skab.cases(), config("pump-rig.yaml")
    alarms = np.concatenate([run(c.history, c.later, settings).results.alarms for c in cases])
    faulty = np.concatenate([case.faulty for case in cases])
    assert pointwise.f1(alarms, faulty) >= 0.71 and alarms[~faulty].mean() <= 0.18


def test_crowds_at_a_door(data):
    later = read("calit2/later.csv")
    alerts = run(read("calit2/history.csv"), later, config("people-counts.yaml")).alerts
    found, _, count = events.count(season.as_spells(alerts), events.calit2_windows(later))
    assert found >= 15 and count <= 33
