"""Descendants are found in one of two ways, by what the kernel offers. Both are tested on any kernel."""

import os
import signal
import subprocess

import pytest

from kuntur.starter import processes


@pytest.fixture(params=["children files", "whole table"])
def kernel(request, monkeypatch):
    read = processes.read_proc

    def with_children_files(path):
        if not path.endswith("/children"):
            return read(path)
        table = filter(None, map(processes.describe, processes.all_pids()))
        return b"".join(b"%d " % each.pid for each in table if each.parent == int(path.partition("/")[0]))

    if not processes._KERNEL_LISTS_CHILDREN:
        monkeypatch.setattr(processes, "read_proc", with_children_files)
    monkeypatch.setattr(processes, "_KERNEL_LISTS_CHILDREN", request.param == "children files")


def test_all_generations_are_found_parents_first_and_a_spared_branch_is_not(kernel):
    census = processes.Census()
    census.take()
    body = "echo $$; sh -c 'echo $$; sleep 300 & echo $!; wait' & wait"
    with subprocess.Popen(["sh", "-c", body], stdout=subprocess.PIPE, start_new_session=True) as top:
        try:
            family = [int(top.stdout.readline()) for _ in range(3)]
            for found in (processes.descendants(), census.take(), census.take()):
                assert [each.pid for each in found if each.pid in family] == family
                assert not {1, os.getpid(), os.getppid()} & {each.pid for each in found}
            assert [each.pid for each in processes.descendants({family[1]}) if each.pid in family] == family[
                :1
            ]
            assert processes.is_descendant(family[2]) and not processes.is_descendant(os.getppid())
        finally:
            os.killpg(top.pid, signal.SIGKILL)
