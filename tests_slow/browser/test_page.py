"""The page in Chromium, against a live pool."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from seeing.served import MARKUP

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


def button(page, name):
    return page.locator("main").get_by_role("button", name=name, exact=True)


def go(page, path):
    page.evaluate("path => { location.hash = path }", path)


@pytest.fixture(scope="module")
def marked_up(site):
    site.user.write("shout.sh", f"#!/bin/sh\necho '{MARKUP}'; echo '{MARKUP}' >&2; exit 1\n")
    return site.finished(f"executable = shout.sh\nbatch_name = {MARKUP}\narguments = {MARKUP}\nqueue")


@pytest.fixture(scope="module")
def dag(site):
    does = {"<b>first</b>": "ok", "bad": "fail", "never": "ok", "slow": "wait"}
    nodes = [f'JOB {name} node.sub\nVARS {name} does="{word}"' for name, word in does.items()]
    return site.submit_dag(
        "flow.dag", [*nodes, "PARENT <b>first</b> CHILD bad slow", "PARENT bad CHILD never"]
    )


def test_the_token_is_needed_and_leaves_the_address_bar(visit, site):
    page = visit(token=False)
    expect(page.locator("main")).to_contain_text("This page needs its token")

    page.goto(site.address)
    expect(page.locator("h1")).to_have_text("Overview")
    assert site.token not in page.url
    page.reload()
    expect(page.locator("h1")).to_have_text("Overview")
    assert page.context.cookies() == []


def test_a_name_and_output_that_are_html_are_shown_as_text(visit, marked_up):
    page = visit()
    places = {
        "/": "a.row",
        "/batches": "a.row",
        f"/batches/{marked_up}": "h1",
        "/jobs": ".named",
        f"/batches?owner={quote(MARKUP)}": ".empty",
        f"/jobs/{marked_up}.0?attributes=yes": ".attributes",
    }
    for path, selector in places.items():
        go(page, path)
        expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_visible()
        expect(page.locator("main img, main script")).to_have_count(0)
    for selector in ("h1", ".output", ".why pre", ".command"):
        expect(page.locator(selector)).to_contain_text(MARKUP)
    assert MARKUP in page.title()


def test_the_overview_follows_the_pool_without_a_reload(visit, site):
    page = visit()
    idle = page.get_by_role("region", name="Idle")
    expect(idle.locator(".big b")).to_have_text("0")

    cluster = site.submit("requirements = false\nqueue 37")
    expect(idle.locator(".big b")).to_have_text("37")
    box = idle.locator(".plot").bounding_box()
    page.mouse.move(box["x"] + box["width"] - 0.5, box["y"] + 20)
    expect(page.locator("#tip")).to_contain_text("37 idle")

    site.user.out("condor_rm", str(cluster))
    expect(page.get_by_role("region", name="Throughput").locator('[data-state="removed"]')).to_be_visible()


def test_a_job_is_held_released_and_removed(visit, site):
    cluster = site.submit("arguments = wait\nrequest_memory = 256\nqueue")
    page = visit(f"/jobs/{cluster}.0")
    state = page.locator("h1 .pill")
    expect(page.locator(".output")).to_have_text("step wait")
    expect(page.get_by_role("region", name="Use against request")).to_contain_text("256 MiB")
    expect(page.locator(".timeline")).to_contain_text("Run")

    button(page, "Hold").click()
    expect(state).to_have_text("Held")
    expect(page.locator(".why")).to_contain_text("from the web page")
    button(page, "Release").click()
    expect(state).to_have_text("Running")

    button(page, "Remove").click()
    page.keyboard.press("Enter")  # on Cancel
    assert site.get(f"jobs/{cluster}.0")["state"] == "running"
    button(page, "Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(state).to_have_text("Removed")


def test_the_keyboard_alone_finds_and_releases_a_batch(visit, site):
    cluster = site.submit("batch_name = by keyboard\nhold = true\nqueue 2")
    page = visit()
    page.keyboard.press("2")
    expect(page.locator("h1")).to_have_text("Batches")
    page.keyboard.press("j")
    row = page.get_by_role("link", name="by keyboard")
    expect(row).to_be_focused()

    site.submit("batch_name = a newer one\nhold = true\nqueue")
    expect(page.get_by_role("link", name="a newer one")).to_be_visible()
    expect(row).to_be_focused()

    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text("by keyboard")
    for key in ("Tab", "Tab", "Tab", "Enter"):  # past the way back and Hold
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_have_text("Released 2 jobs.")
    site.until_batch(cluster, succeeded=2)


def test_machines_and_users_are_listed_and_a_filter_keeps_what_is_typed(visit, site):
    page = visit("/users")
    expect(page.locator("tbody")).to_contain_text(site.get("about")["user"])
    page.keyboard.press("4")
    expect(page.locator("tbody")).to_contain_text("of 2 GiB")

    page.keyboard.press("/")
    page.keyboard.type("no 2 such", delay=60)
    expect(page.locator("main")).to_contain_text("No machine has that name")
    expect(page.get_by_role("searchbox")).to_have_value("no 2 such")


def test_a_dag_is_coloured_by_state_and_its_nodes_lead_to_their_jobs(visit, dag):
    page = visit(f"/batches/{dag}")
    states = {"succeeded": "<b>first</b>", "failed": "bad", "futile": "never", "running": "slow"}
    nodes = {state: page.locator(f'.node[data-state="{state}"]') for state in states}
    for state, name in states.items():
        expect(nodes[state].locator("text").first).to_have_text(name)
    fills = {node.locator("rect").evaluate("box => getComputedStyle(box).fill") for node in nodes.values()}
    assert len(fills) == 4
    assert nodes["succeeded"].bounding_box()["x"] < nodes["failed"].bounding_box()["x"]
    expect(page.get_by_role("region", name="Report")).to_contain_text("Exited with code 3")

    nodes["failed"].click()
    expect(page.locator(".why")).to_contain_text("exited with code 3")


def test_every_view_fits_a_phone(visit, site, marked_up, dag):
    long = site.submit(f"batch_name = {'w' * 300}\narguments = {'w' * 300}\nhold = true\nqueue")
    page = visit("/users", **PHONE)
    views = ["/", "/batches", f"/batches/{dag}", f"/batches/{long}", "/jobs", f"/jobs/{marked_up}.0"]
    for path in [*views, f"/jobs/{long}.0?attributes=yes", "/machines", "/users"]:
        title = page.locator("h1").element_handle()
        go(page, path)
        title.wait_for_element_state("hidden")
        too_wide = "nodes => nodes.filter(node => node.getBoundingClientRect().right > 360).length"
        assert page.locator("main > *, table, button:visible").evaluate_all(too_wide) == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit(color_scheme="dark")

    def brightness():
        colour = page.locator("html").evaluate("root => getComputedStyle(root).backgroundColor")
        return int(re.search(r"\d+", colour)[0])

    assert brightness() < 50
    page.keyboard.press("t")
    page.reload()
    page.wait_for_selector("h1")
    assert brightness() > 200


def test_while_the_schedd_is_away_the_last_view_stays_with_a_warning(visit, site):
    page = visit("/batches")
    expect(page.locator("h1")).to_have_text("Batches")

    site.user.out("condor_off", "-fast", "-daemon", "schedd")
    expect(page.get_by_role("alert")).to_contain_text("Not up to date")
    expect(page.locator("h1")).to_have_text("Batches")

    site.user.out("condor_on", "-daemon", "schedd")
    expect(page.locator("#live")).to_have_text("Live")
    expect(page.locator("#problem")).to_be_hidden()
