import subprocess
import sys

import pytest

import amvl
from amvl import errors


@pytest.mark.parametrize("name", amvl.__all__)
def test_each_public_name_loads(name):
    assert getattr(amvl, name).__name__ == name
    assert name in dir(amvl)


def test_every_error_and_warning_is_public():
    assert {name for name in vars(errors) if not name.startswith("_")} <= set(amvl.__all__)


def test_an_unknown_name_is_an_attribute_error():
    assert not hasattr(amvl, "Engine")


def test_names_load_on_first_use():
    code = "import sys, amvl; print('numpy' in sys.modules, amvl.aio.Store, amvl.open.__module__)"
    shown = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert shown.strip() == "False <class 'amvl.aio.Store'> amvl.engine.store"
