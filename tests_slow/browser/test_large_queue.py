"""What the browser gets and holds does not grow with the queue. benchmarks/page.py has the times."""

from playwright.sync_api import expect

JOBS = 100_000


def test_with_100_000_jobs_the_replies_and_the_page_stay_small(visit, site):
    cluster = site.submit(f"log =\noutput =\nerror =\nrequirements = false\nqueue {JOBS}")
    site.user.out("condor_hold", f"{cluster}.{JOBS - 1}")
    page, replies = visit(), []
    page.on("response", replies.append)
    expect(page.get_by_role("region", name="Idle").locator(".big b")).to_have_text("99,999")

    page.locator("a.row").click()
    expect(page.locator(".summary")).to_contain_text("of 100,000 jobs")
    page.get_by_role("link", name="Next").click()
    expect(page.locator("a.id").first).to_have_text(f"{cluster}.50")
    assert page.locator("*").count() < 1500
    page.get_by_role("link", name="Held", exact=True).click()
    expect(page.locator("a.id")).to_have_text([f"{cluster}.{JOBS - 1}"])
    page.goto(f"{site.base}#/jobs/{cluster}.{JOBS - 2}")
    expect(page.locator(".why")).to_contain_text("has been idle")

    assert max(int(reply.headers["content-length"]) for reply in replies) < 30_000
