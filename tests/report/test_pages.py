"""The pages, in headless Chromium where there is one on the PATH."""

import json
import shutil
from dataclasses import replace

import pytest

import debategraph as dg
from debategraph.evaluation.scores import Score
from debategraph.report.thread_page import thread_page
from debategraph.report.verdicts import verdict
from debategraph.threads import ADU, Relation
from tests.debates import DEBATES, debate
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
    tab.set_content(thread_page(gold_builder(thread), min_confidence=0).html)
    tab.wait_for_selector("#arrows g path.Support", state="attached")
    tab.hover("[data-adu='1.2']")
    assert lit(tab) == {"1.2", "2.1"}
    assert tab.inner_text("#ends").startswith("attacked by 2.1 (0.90)")
    tab.fill("#threshold", "0.5")
    assert tab.inner_text("#count") == "1 of 2 relations"
    assert tab.locator(".tally:visible").all_inner_texts() == ["attacked ×1"]
    assert tab.locator(".link:visible").all_inner_texts() == ["attacks 1.2 0.90"]
    assert tab.locator("#arrows g path.Support").count() == 0
    tab.click("#c2 button")
    assert tab.locator("article:visible").count() == 2


def test_markup_in_a_comment_stays_text_also_in_a_notebook(tab, gold_builder, thread, model):
    page = thread_page(
        gold_builder(thread), dg.DebateEncoder.from_pretrained(model), min_confidence=0
    )
    tab.set_content(page._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.locator("[data-adu='2.2']").hover()
    assert HOSTILE[:9] in frame.locator("#ends").inner_text()
    assert HOSTILE in frame.locator("#c3 header").inner_text()
    assert HOSTILE[30:] in frame.locator("#c3 p").inner_text()
    assert (frame.locator("main script").count(), frame.locator("img").count()) == (0, 0)
    frame.locator("#c3 header a").click()
    frame.locator("#attention").check()
    assert frame.locator("body.attention").count() == 1


def test_two_thousand_comments_draw_only_what_is_on_screen(tab, builder):
    tab.set_content(thread_page(builder(make_thread(random_parents(2000, 0)))).html)
    tab.hover("[data-adu='1999.1']")
    assert tab.locator("article").count() == 2000
    assert len(lit(tab)) > 1
    assert 0 < tab.locator("#arrows g path").count() < 100


def shown(tab):
    return tab.eval_on_selector_all("article:visible", "all => all.map(a => +a.dataset.number)")


def overflows(tab):
    return tab.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture(scope="module")
def run(tmp_path_factory, building):
    """Nine threads: the debates, one of hostile and odd text, and some to make up the number."""
    odd = debate(
        "odd",
        (HOSTILE, HOSTILE + "W" * 400),
        (0, "x" * 200, "disagree", HOSTILE),
        (0, "ab\u202ecd", "disagree", "&#x200B;שלום עולם\u202e &lt;"),
    )
    more = [debate(f"x{i}", ("a", "Post."), (0, "b", "agree", "Yes.")) for i in range(5)]
    folder = tmp_path_factory.mktemp("run")
    source = write_threads(folder / "t", [*DEBATES, odd, *more])
    settings, training = replace(building, miner="gold"), dg.TrainSettings(epochs=1)
    dg.run(source, output=folder / "o", building=settings, training=training)
    return folder / "o"


@pytest.fixture
def bus(tab, run):
    tab.goto((run / "threads/1.html").as_uri())
    return tab


def test_the_report_opens_with_what_was_found(tab, run):
    tab.goto((run / "report.html").as_uri())
    assert "Of 16 replies in 9 threads, 44% disagree" in " ".join(tab.inner_text(".lead").split())
    assert "came with the input" in tab.inner_text(".caution")
    headings = ["Contested threads", "Contested claims", "Camps", "Disagreement over time"]
    assert tab.locator("h2").all_inner_texts()[:4] == headings
    assert tab.locator("#time b").count() == 3
    assert (tab.title(), tab.locator("main script, img").count()) == ("debategraph report", 0)
    tab.get_by_role("link", name="Buses should be free for everyone.", exact=True).nth(1).click()
    assert tab.url.endswith("threads/1.html#p0")
    assert "an encoder trained on these threads" in (run / "methods.md").read_text()


def test_a_point_on_the_map_leads_to_its_comment(tab, run):
    tab.goto((run / "report.html").as_uri())
    rows = json.loads((run / "report.json").read_text())["rows"]
    assert tab.locator("#map circle").count() == rows
    tab.locator("#map a").first.focus()
    for _ in range(3):
        tab.keyboard.press("ArrowRight")
    text = tab.inner_text("#tip span")
    tab.keyboard.press("Enter")
    assert (
        tab.inner_text("article:has(:target) .adu") == text == "That would cost far too much money."
    )
    tab.click("text=← Report")
    tab.locator("#map a[href='threads/3.html#p1']").focus()
    assert tab.inner_text("#tip span") == HOSTILE


def test_every_thread_can_be_reached_and_leads_back(tab, run):
    tab.goto((run / "report.html").as_uri())
    tab.click("text=Every thread (9)")
    links = tab.eval_on_selector_all("tbody a", "all => all.map(a => a.getAttribute('href'))")
    assert len(set(links)) == 9
    assert all((run / link).is_file() for link in links)
    tab.fill("#filter", "X4")
    tab.click("tbody a:visible")
    assert "Thread x4 · 1 comment · 2 people · 1 relation ·" in tab.inner_text("main")
    tab.click("nav >> text=Threads")
    assert tab.inner_text("h1") == "Every thread"


def test_camps_the_poster_and_what_a_passage_receives(bus):
    camps = [
        sorted(camp.locator("bdi").all_inner_texts()) for camp in bus.locator(".camps div").all()
    ]
    assert camps == [["ann", "cat"], ["bob", "dan"]]
    assert bus.locator("article:has(.poster) .author").all_inner_texts() == ["ann"]
    assert bus.locator("#c1 .tally").all_inner_texts() == ["attacked ×2"]
    assert bus.locator("#c2 .tally").all_inner_texts() == ["attacked ×1"]  # his own support is none
    assert bus.locator("#c3 .tally").all_inner_texts() == ["supported ×1"]


def test_ordering_and_folding(bus):
    bus.select_option("#order", "score")
    assert shown(bus) == [1, 8, 6, 7, 2, 5, 3, 4]
    bus.select_option("#levels", "1")
    assert shown(bus) == [1, 8, 6, 2]
    bus.select_option("#order", "contest")
    bus.click("#c2 button")
    assert shown(bus) == [1, 2, 3, 5, 6, 8]


def test_after_back_the_page_is_as_its_controls_say(bus):
    bus.fill("#threshold", "0.9")
    bus.select_option("#levels", "1")
    before = bus.inner_text("#count"), shown(bus)
    bus.click("text=← Report")
    bus.go_back()
    bus.wait_for_selector("output:text-is('0.9')")
    assert (bus.input_value("#threshold"), bus.input_value("#levels")) == ("0.9", "1")
    assert (bus.inner_text("#count"), shown(bus)) == before == ("2 of 5 relations", [1, 2, 6, 8])


def test_the_keyboard_follows_a_relation_into_a_folded_branch(bus):
    bus.focus("#c2 button")
    for key in ("Enter", "Tab", "Tab"):
        bus.keyboard.press(key)
    assert (lit(bus), 3 in shown(bus)) == ({"1.1", "2.1", "3.1"}, False)
    for key in ("Enter", "Tab", "Tab", "Enter"):
        bus.keyboard.press(key)
    assert (bus.get_attribute(":focus", "data-adu"), 3 in shown(bus)) == ("3.1", True)
    bus.keyboard.press("Escape")
    assert not lit(bus)


@pytest.mark.parametrize("width", [360, 1280])
def test_the_panel_never_covers_its_passage(bus, width):
    bus.set_viewport_size({"width": width, "height": 500})
    for name in ("1.1", "7.1"):
        bus.click(passage := f"[data-adu='{name}']")
        a, b = (bus.locator(part).bounding_box() for part in (passage, "#ends"))
        assert a["x"] + a["width"] <= b["x"] or a["y"] + a["height"] <= b["y"]


def test_odd_text_stays_text_and_fits_a_phone(tab, run):
    tab.set_viewport_size({"width": 360, "height": 700})
    for name in ("report.html", "threads.html", "threads/3.html"):
        tab.goto((run / name).as_uri())
        assert not overflows(tab)
        assert not {"\u202e", "\u200b"} & set(tab.content())
        assert tab.locator("main script, img").count() == 0
    assert tab.inner_text("h1").startswith(HOSTILE)
    assert tab.inner_text("#c3 .adu") == "שלום עולם &lt;"
    assert tab.eval_on_selector("#c3 p", "p => getComputedStyle(p).direction") == "rtl"


def test_the_dark_scheme(bus):
    def brightness(part):
        return bus.evaluate(f"+getComputedStyle(document.body).{part}.match(/\\d+/)[0]")

    assert brightness("color") < 60 < 200 < brightness("backgroundColor")
    bus.emulate_media(color_scheme="dark")
    assert brightness("backgroundColor") < 60 < 200 < brightness("color")


@pytest.mark.parametrize(
    ("ours", "width", "words"),
    [
        (
            0.8,
            0.1,
            "vectors beat the best simple baseline, the reply tree alone (0.80 against 0.50)",
        ),
        (0.6, 0.1, "may be chance"),
        (0.4, 0.1, "do not beat"),
        (0.2, 0.1, "lose to"),
        (0.9, 0, "too few threads"),
    ],
)
def test_a_score_is_judged_against_the_best_baseline(ours, width, words):
    values = {"model": ours, "length": 0.1, "tree": 0.5}
    assert words in verdict({name: Score(v, v - width, v + width, 9) for name, v in values.items()})


def test_the_page_shows_only_attention_that_reaches_the_vectors(dataset):
    def page(**settings):
        encoder = dg.DebateEncoder(dataset.features, dg.EncoderSettings(blocks=True, **settings))
        return dg.show(dataset, model=encoder).html

    assert ('id="attention"' in page(), 'id="attention"' in page(adus=False)) == (True, False)
    assert "draws on" not in page()
