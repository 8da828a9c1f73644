import pytest
from personal.user import User


@pytest.fixture
def user(tmp_path):
    user = User(tmp_path)
    yield user
    user.run("kuntur", "down", "--fast")
