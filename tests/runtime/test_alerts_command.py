"""`askance alerts` on a state folder that it may not write: a backup, or a failing disk."""

import contextlib
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from askance.adapters.log_store import LogStore
from askance.cli.main import main
from askance.core.events import Notice
from askance.protocol.entries import write_event
from askance.protocol.messages import Entry, Position
from support.permissions import read_only


def listed(config, capsys):
    with pytest.raises(SystemExit) as ended:
        main(["alerts", str(config), "--notices", "--json"])
    output = capsys.readouterr()
    assert ended.value.code == 0, output.err
    return [json.loads(line)["message"] for line in output.out.splitlines()]


@pytest.mark.parametrize("stopped", [True, False], ids=["stopped", "copied while running"])
def test_a_read_only_folder_gives_every_entry(tmp_path, capsys, stopped):
    with contextlib.closing(LogStore(tmp_path)) as store, tempfile.TemporaryDirectory() as name:
        body = write_event(Notice("update", 0.0, "new"), "site", "a")
        store.commit([Entry(Position(1, "a"), body)], {}, 9)
        (tmp_path / "c.yaml").write_text("state_dir: .")
        assert listed(tmp_path / "c.yaml", capsys) == ["new"]
        if stopped:
            store.close()
        shutil.copytree(tmp_path, name, ignore=shutil.ignore_patterns("*-shm"), dirs_exist_ok=True)
        with read_only(Path(name)):
            assert listed(Path(name) / "c.yaml", capsys) == ["new"]
