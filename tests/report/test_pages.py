"""The pages, in headless Chromium where there is one on the PATH."""

import json
import shutil
from dataclasses import replace

import pytest

import debategraph as dg
from debategraph.report.thread_page import thread_page
from debategraph.threads import ADU, Relation
from tests.helpers import make_thread, random_parents, write_threads

HOSTILE = "</script><script>document.title='run'</script>"
HOSTILE += '<img src=x onerror="document.title=\'run\'"> & "so"'


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("no Chromium on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def tab(browser):
    """Fails the test if a page raises an error or asks the network for anything."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", faults.append)
    page.on(
        "request", lambda request: request.url.startswith("file:") or faults.append(request.url)
    )
    yield page
    page.close()
    assert not faults


@pytest.fixture
def thread():
    thread = make_thread([-1, 0, 1])
    thread.comments[2] = replace(
        thread.comments[2], text=HOSTILE, author=HOSTILE, adus=[ADU(0, 30), ADU(9, 17)]
    )
    thread.relations = [
        Relation((1, 0), (0, 1), "Attack", 0.9),
        Relation((2, 0), (1, 1), "Support", 0.3),
    ]
    return thread


def lit(tab):
    return set(tab.eval_on_selector_all(".lit", "spans => spans.map(span => span.dataset.adu)"))


def test_pointing_lights_both_ends_and_the_slider_hides_weak_links(tab, gold_builder, thread):
    tab.set_content(thread_page(gold_builder(thread)).html)
    tab.wait_for_selector("#arrows g path.Support", state="attached")
    tab.hover("[data-adu='1.2']")
    assert lit(tab) == {"1.2", "2.1"}
    assert tab.inner_text("#ends").startswith("attacked by 2.1 (0.90)")
    tab.fill("#threshold", "0.5")
    assert tab.locator(".link:visible").all_inner_texts() == ["attacks 1.2 0.90"]
    assert tab.locator("#arrows g path.Support").count() == 0
    tab.click("#c2 button")
    assert tab.locator("article:visible").count() == 2


def test_markup_in_a_comment_stays_text_also_in_a_notebook(tab, gold_builder, thread, model):
    page = thread_page(gold_builder(thread), dg.DebateEncoder.from_pretrained(model))
    tab.set_content(page._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.locator("[data-adu='2.2']").hover()
    assert HOSTILE[:9] in frame.locator("#ends").inner_text()
    assert HOSTILE in frame.locator("#c3 header").inner_text()
    assert HOSTILE[30:] in frame.locator("#c3 p").inner_text()
    assert (frame.locator("script").count(), frame.locator("img").count()) == (1, 0)
    frame.locator("#attention").check()
    assert frame.locator("body.attention").count() == 1


def test_two_thousand_comments_draw_only_what_is_on_screen(tab, builder):
    tab.set_content(thread_page(builder(make_thread(random_parents(2000, 0)))).html)
    tab.hover("[data-adu='1999.1']")
    assert tab.locator("article").count() == 2000
    assert len(lit(tab)) > 1
    assert 0 < tab.locator("#arrows g path").count() < 100


def test_the_report(tab, tmp_path, thread, building):
    thread.comments[0].text = HOSTILE
    thread.comments[0].author = HOSTILE
    source, training = write_threads(tmp_path / "t", [thread]), dg.TrainSettings(epochs=1)
    dg.run(source, output=tmp_path / "o", building=building, training=training)
    tab.goto((tmp_path / "o/report.html").as_uri())
    assert (
        tab.locator("#map circle").count()
        == json.loads((tmp_path / "o/report.json").read_text())["rows"]
    )
    tab.locator("#map circle").last.hover()
    assert tab.inner_text("#tip span") == HOSTILE
    assert (tab.title(), tab.locator("script").count()) == ("debategraph report", 1)
    tab.click("a[href='threads/1.html']")
    assert tab.inner_text("h1") == HOSTILE
