import pytest


@pytest.fixture
def pets(tmp_path):
    """Classes a to f with 20 training and 2 test files each. Splitting opens no picture."""
    for name in "abcdef":
        for part, size in (("train", 20), ("test", 2)):
            (tmp_path / "home/pets" / part / name).mkdir(parents=True)
            for number in range(size):
                (tmp_path / "home/pets" / part / name / f"{number:02d}.jpg").touch()
    return tmp_path / "home/pets"
