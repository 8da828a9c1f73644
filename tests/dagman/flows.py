"""Submitting flow.dag at a desk."""

import re

from pool import until


def nodes(names):
    return "".join(f"JOB {name} node.sub\n" for name in names.split())


def start(desk, dag=None, *flags):
    if dag is not None:
        desk.write("flow.dag", dag + "\n")
    return int(re.search(r"submitted to cluster (\d+)", desk.out("condor_submit_dag", *flags, "flow.dag"))[1])


def status(desk, flow):
    desk.wait("flow.dag.dagman.log", 120)
    return desk.ended(flow)["ExitCode"]


def node_ads(desk, flow):
    return desk.history("-constraint", f"DAGManJobId == {flow}")


def logged(desk, words):
    until(lambda: words in "\n".join(desk.lines("flow.dag.dagman.out")), f"DAGMan to log {words!r}")
