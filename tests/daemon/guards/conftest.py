import pytest

from tests.support.guards import unsaved_project
from tests.support.user import User


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """Has the scan on, and one daemon for all the tests that change nothing."""
    user = User(tmp_path_factory.mktemp("guarded")).wire()
    user.cli("enable", "safety_scan")
    user.project = unsaved_project(user)
    user.ctl("start")
    yield user
    user.close()


@pytest.fixture
def rules_for(guarded):
    """The rules of one guard that object to a command."""

    def ask(guard, command, **options):
        report = guarded.call("guard explain", guarded.project, command=command, **options)
        return [one["rule"] for one in report["findings"] if one["guard"] in (guard, "guards")]

    return ask
