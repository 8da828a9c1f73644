import pytest
from vm_pool import cgroup_of, text_of


def pytest_configure(config):
    if "QEMU" not in text_of("/sys/class/dmi/id/sys_vendor") or cgroup_of("self").name != "command.service":
        raise pytest.UsageError("These tests change the machine that they run on. Use `make test-vm`.")


def pytest_runtest_logreport(report):
    """The whole run is long, so a failure is shown at once."""
    if report.failed:
        print(f"\n{report.longreprtext[-3000:]}", flush=True)
