import importlib
import pkgutil
import re
import typing
from pathlib import Path

import pytest

import askance_trainer
from askance.core.descriptors import KINDS, Kind
from askance.core.watcher import Watcher


@pytest.mark.parametrize("kind", typing.get_args(Kind))
def test_each_kind_names_a_watcher_and_a_recipe(kind):
    assert issubclass(pkgutil.resolve_name(KINDS[kind].watcher), Watcher)
    recipe = importlib.import_module(KINDS[kind].recipe)
    assert callable(recipe.examples) and callable(recipe.train)


def test_the_trainer_never_tests_the_name_of_a_kind():
    by_name = re.compile(rf"""kind (==|!=|in|not in) [(\[{{]?["']({"|".join(KINDS)})["']""")
    folder = Path(askance_trainer.__file__).parent
    files = [*folder.rglob("*.py"), *folder.rglob("*.html")]
    assert by_name.search('if stream.kind in ("ecg", "signal"):')
    assert [file.name for file in files if by_name.search(file.read_text("utf-8"))] == []
