import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps every test away from the user's own data sets and stored views."""
    os.environ["NCDBENCH_DATA"] = str(tmp_path_factory.mktemp("data"))
    os.environ["NCDBENCH_CACHE"] = str(tmp_path_factory.mktemp("cache"))
