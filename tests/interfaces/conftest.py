import os

import pytest

from tools.build import Build
from tools.interfaces.abigail import AbigailUnavailable, provide_abigail
from tools.toolchain import provide_toolchain


@pytest.fixture(scope="session")
def build():
    return Build(provide_toolchain())


@pytest.fixture(scope="session")
def abigail():
    try:
        provide_abigail()
    except AbigailUnavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
