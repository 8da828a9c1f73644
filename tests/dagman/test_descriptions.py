"""What a node's description is given."""

from kuntur.classad import ClassAd
from kuntur.config import Config
from kuntur.dagman.descriptions import describe
from kuntur.dagman.macros import fixed_macros
from kuntur.dagman.reader import read_dag
from kuntur.jobs.words import job_arguments
from kuntur.submit.outputs import OutputFiles


def test_a_node_that_merges_a_wide_layer_gets_every_parents_name():
    parents = [f"part{number}" for number in range(400)]
    text = "".join(f"JOB {name} part.sub\n" for name in parents)
    text += "JOB merge {\nexecutable = /bin/true\narguments = $(DAG_PARENT_NAMES)\n}\n"
    node = read_dag(["x.dag"], read=lambda _: f"{text}PARENT {' '.join(parents)} CHILD merge").nodes["merge"]
    description = describe(node, fixed_macros(node, 1, "/dev/null", 0), Config.from_text(""), OutputFiles())
    (cluster,) = description.build(lambda: 2)
    assert job_arguments(ClassAd(cluster["ad"])) == [",".join(parents)]
