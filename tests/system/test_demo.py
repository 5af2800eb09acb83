import os
import re
import signal
import subprocess

import psutil
import pytest

from support.process import ASKANCE, askance


def test_the_building_demo_tells_its_whole_story_and_cleans_up(tmp_path):
    done = askance("demo", env={**os.environ, "TMPDIR": str(tmp_path)})
    assert done.returncode == 0, done.stderr
    told = " ".join(done.stdout.split())
    story = ["a model arrived", "ALERT boiler", "a change in", "asking for", "a model arrived"]
    assert re.search(".*".join(story), told), done.stdout
    before, after = map(int, re.search(r"on (\d+)% .* and (\d+)% with the new", told).groups())
    assert before > 50
    assert after < 20
    assert re.search(r"took in (\S+) of the \1 frames", told)
    assert not list(tmp_path.glob("askance-demo-*"))


def test_the_ecg_demo_enrols_and_finds_abnormal_beats():
    done = askance("demo", "ecg")
    assert done.returncode == 0, done.stderr
    assert re.search("a model arrived.*ALERT.*abnormal beats", done.stdout, re.DOTALL)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_the_demo(tmp_path, ending):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*ASKANCE, "demo"], stdout=subprocess.PIPE, env=environment) as demo:
        next(line for line in demo.stdout if line.startswith(b"1."))
        children = psutil.Process(demo.pid).children(recursive=True)
        demo.send_signal(ending)
    _, alive = psutil.wait_procs(children, timeout=20)
    assert len(children) >= 3
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
