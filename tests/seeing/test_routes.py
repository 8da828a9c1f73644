"""The JSON routes and their guards, against a live pool."""

import http.client
import json
import os
import re
import ssl
import subprocess
from pathlib import Path

import pytest
from pool import until
from seeing.served import MARKUP, fetch, serving

from kuntur.config import Config
from kuntur.web.routes import Routes

MANUAL = (Path(__file__).parents[2] / "docs/web-api.md").read_text(encoding="utf-8")
MIXED = "queue arguments in (ok fail ok fail ok)"


def ids(page):
    return [job["id"] for job in page["jobs"]]


def test_a_batch_counts_its_jobs_by_outcome_after_they_have_left_the_queue(site):
    cluster = site.finished(f"batch_name = {MARKUP}\n{MIXED}")

    batch = site.until_batch(cluster, succeeded=3, failed=2)
    assert (batch["name"], batch["kind"], batch["total"]) == (MARKUP, "cluster", 5)
    assert batch in site.get("batches")["batches"]
    assert site.get("batches?owner=nobody-at-all")["batches"] == []
    failed = site.get(f"jobs?batch={cluster}&state=failed")
    assert sorted(ids(failed)) == [f"{cluster}.1", f"{cluster}.3"]
    assert failed["jobs"][0]["detail"] == "exited with code 3"


def test_no_job_is_missed_or_counted_twice_as_it_moves_to_the_history(site):
    cluster = site.submit("queue 150")
    totals = set()
    while (batch := site.get(f"batches/{cluster}"))["queued"]:
        totals.add(batch["total"])
    assert totals | {batch["counts"]["succeeded"]} == {150}


def test_pages_run_through_the_queue_and_then_the_history_with_each_job_once(site):
    cluster = site.submit("hold = true\nqueue 7")
    site.get("actions", {"action": "remove", "jobs": [f"{cluster}.{proc}" for proc in (0, 3, 4, 6)]})
    until(lambda: not site.get(f"jobs/{cluster}.6")["queued"], "the removals")

    pages = [site.get(f"jobs?batch={cluster}&limit=2")]
    while after := pages[-1]["next"]:
        pages.append(site.get(f"jobs?batch={cluster}&limit=2&after={after}"))

    procs = [[int(name.partition(".")[2]) for name in ids(page)] for page in pages]
    assert procs == [[1, 2], [5, 6], [4, 3], [0]]


def test_jobs_that_stay_in_the_queue_or_are_yet_to_be_made_are_counted(site):
    site.until_batch(site.submit(f"leave_in_queue = true\n{MIXED}"), succeeded=3, failed=2)
    site.until_batch(site.submit("requirements = false\nmax_idle = 2\nqueue 9"), idle=2, waiting=7)


def test_a_running_job_shows_its_output_and_can_be_held_released_and_removed(site):
    cluster = site.submit("arguments = wait\nqueue")
    job = f"{cluster}.0"
    until(lambda: site.get(f"jobs/{job}/output")["text"] == "step wait\n", "its output")
    until(lambda: site.get("machines")["pool"]["cpus"] == {"used": 1, "total": 4}, "its core")
    until(lambda: site.get("users")["users"][0]["running"] == 1, "its user")

    assert site.get("actions", {"action": "hold", "jobs": [job], "reason": MARKUP})["done"] == 1
    assert MARKUP in site.get(f"jobs/{job}/why")["lines"][0]
    assert site.get("actions", {"action": "hold", "batch": cluster})["already"] == 1
    site.get("actions", {"action": "release", "batch": cluster})
    site.until_batch(cluster, running=1)
    site.get("actions", {"action": "remove", "batch": cluster})
    site.until_batch(cluster, removed=1)


def test_the_timeline_has_the_phases_that_the_starter_timed(site):
    cluster = site.finished(
        "setup_command = /bin/sleep 0.3\ncleanup_command = /bin/sleep 0.2\narguments = fail\nqueue"
    )

    job = site.get(f"jobs/{cluster}.0")

    spans = {span["phase"]: span["seconds"] for span in job["timeline"]}
    assert [phase for phase in spans if not phase.startswith("stage")] == [
        "waiting",
        "setup",
        "run",
        "cleanup",
    ]
    assert spans["setup"] >= 0.3
    assert spans["cleanup"] >= 0.2
    assert job["failed_in"] == "run"
    assert site.get(f"jobs/{cluster}.0/output?stream=stderr")["text"] == "complaint fail\n"


def test_output_is_cut_to_its_end_and_a_pipe_in_its_place_is_not_waited_for(site):
    cluster = site.finished("queue")
    path = site.user.folder / f"{cluster}.0.out"
    path.write_bytes(b"x" * 100_000 + b"\xff end")
    ending = site.get(f"jobs/{cluster}.0/output")
    assert (len(ending["text"]), ending["text"][-5:], ending["cut"]) == (16_384, "\ufffd end", True)

    path.unlink()
    os.mkfifo(path)
    assert "not a regular file" in site.get(f"jobs/{cluster}.0/output")["note"]


def test_odd_values_in_an_ad_leave_the_replies_valid_json(site):
    odd = '+MemoryUsage = real("NaN")\n+JobBatchName = "\\377"\nrequest_cpus = real("INF")'
    cluster = site.submit(f"{odd}\n+ActivationPhases = 5\nhold = true\nqueue")
    for route in (f"jobs/{cluster}.0", f"batches/{cluster}/report", "batches", "jobs"):
        assert json.dumps(site.get(route), allow_nan=False)


def test_activity_adds_up_to_the_jobs_that_ended(site):
    def ended():
        series = site.get("activity?seconds=3600")["series"]
        return [sum(point[state] for point in series) for state in ("succeeded", "failed")]

    succeeded, failed = ended()
    site.finished(MIXED)
    assert ended() == [succeeded + 3, failed + 2]


def test_a_dag_is_one_batch_with_a_graph_and_a_report_of_its_nodes(site):
    does = {"first": "ok", "bad": "fail", "never": "ok", "slow": "wait", "last": "ok"}
    nodes = [f'JOB {name} node.sub\nVARS {name} does="{word}"' for name, word in does.items()]
    edges = ["PARENT first CHILD bad slow", "PARENT bad CHILD never", "PARENT slow CHILD last"]
    dag = site.submit_dag("flow.dag", nodes + edges)

    assert site.until_batch(dag, succeeded=1, failed=1, futile=1, running=1, waiting=1)["kind"] == "dag"
    until(lambda: site.get(f"batches/{dag}/graph")["nodes"][3]["state"] == "running", "the log to follow")
    graph = site.get(f"batches/{dag}/graph")
    assert [node["state"] for node in graph["nodes"]] == [
        "succeeded",
        "failed",
        "futile",
        "running",
        "waiting",
    ]
    assert sorted(graph["edges"]) == [[0, 1], [0, 3], [1, 2], [3, 4]]
    assert site.get(f"jobs/{graph['nodes'][1]['job']}")["batch"] == dag
    assert site.get(f"batches/{dag}/report")["total"] == 3
    assert set(re.findall(r'"(\w+)":', json.dumps(graph))) <= set(re.findall(r"\w+", MANUAL))

    assert site.get("actions", {"action": "hold", "batch": dag})["done"] == 2
    assert site.until_batch(dag, succeeded=1, failed=1, futile=1, held=1, waiting=1)["paused"]


def test_the_manual_has_every_route_with_its_fields(site):
    cluster = site.finished(MIXED)
    for method, path, kind, _ in Routes(Config.from_text(""), None, None).table():
        assert f"`{method} {path.replace('{id}', 'ID')}`" in MANUAL
        names = set(kind.__struct_fields__)
        if method == "GET" and not path.endswith("graph"):
            reply = site.get(path.format(id=f"{cluster}.1" if path.startswith("jobs") else cluster))
            names |= set(re.findall(r'"(\w+)":', json.dumps(reply | {"attributes": 0})))
        assert names - set(re.findall(r"\w+", MANUAL)) == set(), path


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong\xff"}, 401),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
    ],
)
def test_without_the_token_or_from_another_origin_nothing_is_shown_or_done(site, headers, status):
    assert site.call("jobs", **headers)[0] == status
    assert site.call("actions", {"action": "remove", "batch": 1}, **headers)[0] == status


def test_a_forwarded_port_is_let_in_and_the_page_may_load_nothing_from_outside(site):
    assert site.call("about", Host="localhost:1234", Origin="http://localhost:1234")[0] == 200
    status, headers, page = fetch(site.base)
    assert (status, site.token.encode() in page) == (200, False)
    assert headers["Content-Security-Policy"].startswith("default-src 'none'")


@pytest.mark.parametrize(
    ("route", "body", "status", "words"),
    [
        ("jobs?limit=0", None, 400, "limit"),
        ("jobs?colour=red", None, 400, "colour"),
        ("jobs/1.0%20||%20true", None, 400, "id"),
        ("jobs/99999.0", None, 404, "neither the queue nor the history"),
        ("batches/99999", None, 404, "neither the queue nor the recent history"),
        ("nothing", None, 404, "no route"),
        ("actions", None, 405, "no route GET"),
        ("actions", {"action": "remove"}, 400, "either `jobs` or `batch`"),
        ("actions", {"action": "remove", "jobs": []}, 400, "either `jobs` or `batch`"),
        ("actions", b"{\xff", 400, "malformed"),
        pytest.param("actions", b" " * ((1 << 20) + 1), 413, "1 MiB", id="too large"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(site, route, body, status, words):
    given, reply = site.call(route, body)
    assert given == status
    assert words in reply["error"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--listen", "0.0.0.0:0"], "unencrypted"),
        (["--listen", "127.0.0.1:99999"], "cannot listen"),
        (["--cert", "step.sh"], "step.sh: cannot load the certificate"),
        (["--token-file", "step.sh"], "chmod 600"),
    ],
)
def test_it_does_not_start_in_an_unsafe_or_impossible_way(site, flags, words):
    done = site.user.run("kuntur", "web", *flags)
    assert done.returncode == 1
    assert words in done.stderr


def test_https_with_a_token_that_is_kept_in_a_private_file(site):
    folder = site.user.folder
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=web -keyout key -out cert"
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    flags = ("--listen", "0", "--cert", "cert", "--key", "key", "--token-file", "token")

    with serving(site.user, "kuntur", "web", *flags) as address:
        place, token = re.fullmatch(r"https://(.*)/#token=(.*)", address).groups()
        connection = http.client.HTTPSConnection(
            place, context=ssl.create_default_context(cafile=folder / "cert")
        )
        connection.request("GET", "/api/v1/about", headers={"Authorization": f"Bearer {token}"})
        assert connection.getresponse().status == 200
        connection.close()

    assert (folder / "token").read_text().strip() == token
    assert (folder / "token").stat().st_mode & 0o777 == 0o600
