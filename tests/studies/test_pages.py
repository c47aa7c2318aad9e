"""The pages, in headless Chromium where there is one on the PATH."""

import json
import shutil
from dataclasses import replace

import pytest

import debategraph as dg
from debategraph.data.store import graph_thread
from debategraph.pipeline.report import verdict
from debategraph.scores import Score
from debategraph.studies.analysis import Analysis
from debategraph.studies.pages.thread import thread_page
from debategraph.text.quotations import copied_from_earlier
from debategraph.threads import ADU, Relation
from tests.debates import DEBATES, debate
from tests.helpers import make_thread, random_parents, write_rows, write_threads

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


def page_of(graph, weights=None, min_confidence=None):
    analysis = Analysis(graph_thread(graph), min_confidence)
    return thread_page(analysis, weights or {}, None, "Labels err.", "Camps err.")


def lit(tab):
    return set(tab.eval_on_selector_all(".lit", "spans => spans.map(span => span.dataset.adu)"))


def test_pointing_lights_both_ends_and_the_slider_hides_weak_links(tab, gold_builder, thread):
    tab.set_content(page_of(gold_builder(thread), min_confidence=0).html)
    tab.wait_for_selector("#arrows g path.Support", state="attached")
    tab.hover("[data-adu='1.2']")
    assert lit(tab) == {"1.2", "2.1"}
    assert tab.inner_text("#ends h3") == "Attacked by 1 reply"
    assert tab.inner_text("#ends a").endswith(" 0.90")
    tab.fill("#threshold", "0.5")
    assert tab.inner_text("#count") == "1 of 2 relations"
    assert tab.locator(".tally:visible").all_inner_texts() == ["attacked by 1 reply"]
    assert tab.locator(".link:visible").all_inner_texts() == ["attacks 1.2 0.90"]
    assert tab.locator("#arrows g path.Support").count() == 0
    tab.click("#c2 button")
    assert tab.locator("article:visible").count() == 2


def test_markup_in_a_comment_stays_text_also_in_a_notebook(tab, gold_builder, thread):
    page = page_of(gold_builder(thread), {1: [0.3, 0.7]}, min_confidence=0)
    tab.set_content(page._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.locator("[data-adu='2.2']").hover()
    assert HOSTILE[:9] in frame.locator("#ends").inner_text()
    assert HOSTILE in frame.locator("#c3 header").inner_text()
    assert HOSTILE[30:] in frame.locator("#c3 p").inner_text()
    assert (frame.locator("main script").count(), frame.locator("img").count()) == (0, 0)
    frame.locator("#c3 header a[href='#c2']").click()
    frame.locator("#c3 .author").click()
    assert HOSTILE in frame.locator("#part").inner_text()
    frame.locator("#part button").click()
    assert frame.locator("article:visible").count() == 3
    frame.locator("#attention").check()
    assert frame.locator("body.attention").count() == 1


def test_two_thousand_comments_draw_only_what_is_on_screen(tab, builder):
    tab.set_content(page_of(builder(make_thread(random_parents(2000, 0)))).html)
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
        (1, "q", "neutral", f"> {HOSTILE}\n\nMy own words."),
    )
    more = [debate(f"x{i}", ("a", "Post."), (0, "b", "agree", "Yes.")) for i in range(5)]
    folder = tmp_path_factory.mktemp("run")
    source = write_threads(folder / "t", [*DEBATES, odd, *more])
    stub = write_rows(folder / "more.ndjson", [{"kind": "more", "data": {"children": ["a"]}}] * 3)
    settings, training = replace(building, miner="gold"), dg.TrainSettings(epochs=1)
    dg.run(source, stub, output=folder / "o", building=settings, training=training)
    return folder / "o"


@pytest.fixture
def bus(tab, run):
    tab.goto((run / "threads/1.html").as_uri())
    return tab


def test_a_run_analyses_each_thread_once(building, tmp_path, monkeypatch):
    searched = []

    def search(thread):
        searched.append(thread.id)
        return copied_from_earlier(thread)

    monkeypatch.setattr("debategraph.studies.analysis.copied_from_earlier", search)
    settings, training = replace(building, miner="gold"), dg.TrainSettings(epochs=1)
    dg.run(DEBATES, output=tmp_path, building=settings, training=training)
    assert searched == ["bus", "fare", "quiet"]


def test_a_threads_page_spells_a_name_as_the_report_and_the_tables_do(run):
    page = (run / "threads/2.html").read_text()  # where ann signs as ANN
    assert ('"author">ann<' in page, "ANN" in page) == (True, False)


def test_the_report_opens_with_what_was_found(tab, run):
    tab.goto((run / "report.html").as_uri())
    assert "Of 17 replies in 9 threads, 41% disagree" in " ".join(tab.inner_text(".lead").split())
    assert "came with the input" in tab.inner_text(".caution")
    headings = ["What was left out", "Contested threads", "Contested claims", "Camps"]
    assert tab.locator("h2").all_inner_texts()[:5] == [*headings, "Disagreement over time"]
    assert tab.locator("#time b").count() == 3
    threads_behind = tab.locator("#time div span").all_inner_texts()
    assert (threads_behind, tab.locator("#time .thin").count()) == (["7", "2", "1"], 2)
    assert (tab.title(), tab.locator("main script, img").count()) == ("debategraph report", 0)
    tab.get_by_role("link", name="Buses should be free for everyone.", exact=True).nth(1).click()
    tab.wait_for_selector("#ends")
    assert tab.url.endswith("threads/1.html#p0.0")
    assert (tab.inner_text("#ends h3"), lit(tab)) == (
        "Attacked by 2 replies",
        {"1.1", "2.1", "6.1"},
    )
    assert "an encoder trained on these threads" in (run / "methods.md").read_text()


def test_a_point_on_the_map_leads_to_its_comment(tab, run):
    tab.goto((run / "report.html").as_uri())
    report = json.loads((run / "report.json").read_text())
    assert tab.locator("#map circle").count() == report["posts"] + report["comments"]
    tab.locator("#map a").first.focus()
    for _ in range(3):
        tab.keyboard.press("ArrowRight")
    text = tab.inner_text("#tip span")
    tab.keyboard.press("Enter")
    assert tab.inner_text(".here .adu") == text == "That would cost far too much money."
    tab.click("text=← Report")
    tab.locator("#map a[href='threads/3.html#p0']").focus()
    assert tab.inner_text("#tip span").startswith(HOSTILE)
    tab.locator("#map a[href='threads/3.html#p3']").focus()
    assert tab.inner_text("#tip span") == "My own words."


def test_a_tap_shows_a_tip_that_leads_to_the_comment(browser, run):
    phone = {"width": 360, "height": 700}
    with browser.new_page(offline=True, has_touch=True, is_mobile=True, viewport=phone) as tab:
        tab.goto((run / "report.html").as_uri())
        tab.locator("#map").scroll_into_view_if_needed()
        point = tab.locator("#map a").last
        box = point.bounding_box()
        tab.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        tip, text = tab.locator("#tip").bounding_box(), tab.inner_text("#tip span")
        assert 0 <= tip["x"] < tip["x"] + tip["width"] <= 360
        assert tab.url.endswith("report.html")
        tab.tap("#tip a")
        assert text in tab.inner_text(".here")


def test_the_report_says_what_was_left_out_and_its_contents_lead_on(tab, run):
    tab.goto((run / "report.html").as_uri())
    assert tab.locator("#left-out tr").all_inner_texts() == [
        "Links to “more comments” that were never downloaded\t3",
        "Replies to oneself\t1",
    ]
    tab.locator("#contents a", has_text="Camps").press("Enter")
    tab.keyboard.press("Tab")
    assert tab.locator(".cards.wide :focus").count() == 1
    assert "How often they are wrong" in tab.inner_text("#camps + p")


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
        sorted(camp.locator(".members bdi").all_inner_texts())
        for camp in bus.locator(".camps div").all()
    ]
    assert camps == [["ann", "cat"], ["bob", "dan"]]
    assert bus.locator("article:has(.poster) .author").all_inner_texts() == ["ann"]
    assert bus.locator("#c1 .tally").all_inner_texts() == ["attacked by 2 replies"]
    assert bus.locator("#c2 .tally").all_inner_texts() == ["attacked by 1 reply"]  # not his own
    assert bus.locator("#c3 .tally").all_inner_texts() == ["supported by 1 reply"]
    assert bus.locator(".camps blockquote").count() == 0  # these graphs have no meaning vectors


def test_the_report_shows_and_leads_to_only_those_claims_that_are_opposed(tab, tmp_path):
    ban = "Homework should be banned in primary schools."

    def answered(name, claim):
        replies = [("bob", "disagree", ban), ("cat", "agree", claim), ("dan", "disagree", "Wrong.")]
        return debate(name, ("ann", "Homework is a problem."), *[(0, *reply) for reply in replies])

    threads = [
        answered("allied", "Primary schools should stop giving homework."),
        answered("opposed", "Homework should not be banned in primary schools."),
    ]
    dg.run(threads, output=tmp_path / "o", building=dg.BuildSettings(miner="gold"))
    tab.goto((tmp_path / "o/report.html").as_uri())
    assert tab.locator(".camps").count() == 2
    assert tab.locator(".camps cite").all_inner_texts() == ["cat", "bob"]
    tab.click(".camps .against blockquote a")
    assert tab.inner_text(".here .adu:focus") == ban
    assert "Thread opposed" in tab.inner_text("main")


def test_camps_are_marked_on_comments_where_the_posts_side_is_unknown(tab, gold_builder):
    replies = [(0, "bob", "neutral", "Tea."), (1, "cat", "disagree", "Coffee.")]
    tab.set_content(page_of(gold_builder(debate("t", ("ann", "Which?"), *replies))).html)
    assert tab.locator(".camps b").all_inner_texts() == ["● One camp (1)", "■ The other camp (1)"]
    assert tab.locator("header [role=img]").all_inner_texts() == ["●", "■"]
    colours = "all => all.map(a => getComputedStyle(a).borderLeftColor)"
    assert len(set(tab.eval_on_selector_all("article", colours))) == 3


@pytest.fixture
def unsure(gold_builder):
    """Three replies attack the post unsurely, and one attacks the first of those surely."""
    thread = debate(
        "t",
        ("ann", "Parks should close at night."),
        (0, "bob", "disagree", "Joggers need the paths."),
        (0, "cat", "disagree", "Gates cost money. Thieves climb."),
        (0, "dan", "disagree", "Nights are quiet."),
        (1, "eve", "disagree", "Streets will do."),
    )
    thread.comments[2].adus = [ADU(0, 17), ADU(18, 32)]
    thread.relations = [
        Relation((1, 0), (0, 0), "Attack", 0.3),
        Relation((2, 0), (0, 0), "Attack", 0.02),
        Relation((2, 1), (0, 0), "Attack", 0.25),
        Relation((2, 1), (2, 0), "Support", 0.42),
        Relation((3, 0), (0, 0), "Attack", 0.1),
        Relation((4, 0), (1, 0), "Attack", 0.6),
    ]
    return gold_builder(thread)


def test_a_reply_leads_to_its_likeliest_target_which_is_marked_and_not_counted(tab, unsure):
    tab.set_content(page_of(unsure).html)
    chips = ["perhaps attacks 1.1 0.25", "supports 4.1 0.42"]
    assert tab.locator("#c4 .link:visible").all_inner_texts() == chips
    assert tab.inner_text("#count") == "5 of 6 relations (3 guessed)"
    assert tab.locator(".tally:visible").all_inner_texts() == [
        "perhaps attacked by 3 replies",
        "attacked by 1 reply",
    ]
    guess = "Likeliest target (a guess): Parks should close at night."
    assert tab.locator(".likeliest").all_inner_texts() == [guess] * 3
    tab.click("#c5 .likeliest a")
    assert tab.get_attribute(":focus", "data-adu") == "1.1"
    assert tab.inner_text("#ends h3") == "Perhaps attacked by 3 replies"


def test_the_slider_reaches_every_link_and_the_most_contested_claim_follows(tab, unsure):
    def at(least):
        tab.fill("#threshold", least)
        contested = tab.locator("#contested:visible :is(span, a)").all_inner_texts()
        return tab.locator(".link:visible").count(), contested

    tab.set_content(page_of(unsure).html)
    joggers = ["attacked by 1 reply", "Joggers need the paths."]
    assert at("0.5") == (5, joggers)
    assert at("0") == (6, ["perhaps attacked by 3 replies", "Parks should close at night."])
    assert at("0.55") == (1, joggers)
    assert at("0.7") == (0, [])
    assert tab.locator(".likeliest:visible").count() == 0


def test_a_page_opens_with_nothing_under_a_threshold_that_was_asked_for(tab, unsure):
    tab.set_content(page_of(unsure, min_confidence=0.28).html)
    assert tab.inner_text("#count") == "3 of 6 relations"
    assert tab.locator(".likeliest").count() == 0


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
    for key in ("Enter", "Tab", "Tab", "Tab"):
        bus.keyboard.press(key)
    assert (lit(bus), 3 in shown(bus)) == ({"1.1", "2.1", "3.1"}, False)
    for key in ("Enter", "Tab", "Enter"):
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
    assert tab.inner_text("#c4 .adu") == "שלום עולם &lt;"
    assert tab.eval_on_selector("#c4 p", "p => getComputedStyle(p).direction") == "rtl"


def test_each_paragraph_has_its_direction_and_code_its_indents(tab, gold_builder):
    code = "```\nif x:\n    go()\n\n\tstop()\n```"
    text = f"English first.\n\nשלום עולם.\n\n> A quotation\n\n{code}"
    tab.set_content(page_of(gold_builder(debate("t", ("a", "Post."), (0, "b", None, text)))).html)
    directions = tab.eval_on_selector_all(
        "#c2 p", "all => all.map(p => getComputedStyle(p).direction)"
    )
    assert directions == ["ltr", "rtl", "ltr", "ltr"]
    assert (tab.inner_text("#c2 .quote"), tab.inner_text("#c2 .code")) == ("A quotation", code)


CHAIN = 40  # comments 2 to 41 of the long thread are one exchange


@pytest.fixture(scope="module")
def long_page(tmp_path_factory, gold_builder):
    """Of 342 comments. Each branch after the chain has three, and the last is the most contested."""
    replies = [(i, ("bob", "ann")[i % 2], "neutral", "No.\n\n" * (i % 7 + 1)) for i in range(CHAIN)]
    for branch in range(99):
        first = len(replies) + 1
        replies.append((0, f"p{branch}", "neutral", "Yes.\n\n" * (branch % 9 + 1)))
        replies += [(first, "cat", "neutral", "Why?"), (first, "dan", "neutral", "How?")]
    contested = len(replies) + 1
    replies.append((0, "eve", "neutral", "Trams are cheaper than buses."))
    replies += [(contested, name, "disagree", "No. Never.") for name in ("fay", "gus", "hal")]
    thread = debate("long", ("ann", "Buses"), *replies)
    thread.comments[-1].adus = [ADU(0, 3), ADU(4, 10)]  # one reply that attacks twice
    thread.relations.append(Relation((contested + 3, 1), (contested, 0), "Attack"))
    path = tmp_path_factory.mktemp("long") / "long.html"
    page_of(gold_builder(thread)).save(path)
    path.with_name("away.html").write_text("<p>Elsewhere")
    return path


@pytest.fixture
def long(tab, long_page):
    tab.goto(long_page.as_uri())
    return tab


def settled_top(tab, selector):
    """How far below the top of the window something stands, once scrolling has ended."""
    tab.evaluate(
        "async () => { for (let i = 0; i < 7; i++) await new Promise(requestAnimationFrame) }"
    )
    return tab.eval_on_selector(selector, "e => e.getBoundingClientRect().top")


@pytest.mark.parametrize("width", [360, 1280])
def test_most_contested_lands_on_its_passage_with_one_count(long, width):
    long.set_viewport_size({"width": width, "height": 700})
    assert long.locator(".long article").count() == 342
    assert long.inner_text("#contested b") == "Most contested: attacked by 3 replies"
    long.click("#contested a")
    assert 100 < settled_top(long, ".adu:focus") < 600
    assert long.inner_text(".adu:focus") == "Trams are cheaper than buses."
    assert lit(long) == {"339.1", "340.1", "341.1", "342.1", "342.2"}
    assert long.inner_text("#c339 .tally") == long.inner_text("#ends h3").lower()
    assert sorted(long.locator("#ends a b").all_inner_texts()) == ["340 fay", "341 gus", "342 hal"]
    assert long.inner_text("#ends h3") == "Attacked by 3 replies"
    long.click("#ends a:has-text('gus')")
    long.go_back()
    long.wait_for_selector("#c339 #ends")
    assert not overflows(long)


def test_an_exchange_is_followed_to_its_end(long):
    long.click("#c1 footer summary")
    long.click("#c1 footer a:has-text('p50')")
    assert long.inner_text(".here .author") == "p50"
    long.click(".here + article .follow")
    assert shown(long) == [1, 192, 193]
    long.click("#c1 footer a:has-text('bob')")  # which leads out of that exchange
    assert len(shown(long)) == 342
    long.click("#c30 .follow")
    assert shown(long) == list(range(1, CHAIN + 2))
    assert long.inner_text("#part span") == "The exchange through no. 30: 41 comments"
    left = [long.locator(f"#c{n}").bounding_box()["x"] for n in (1, 30, 31, 32)]
    assert left[0] == left[1] < left[2] < left[3]
    long.click("#c40 footer a")
    assert (long.get_attribute(".here", "id"), len(shown(long))) == ("c41", CHAIN + 1)
    long.click("#part button")
    assert len(shown(long)) == 342
    assert 0 < settled_top(long, "#c41") < 200


def test_a_person_is_shown_with_what_they_answer(long):
    long.click("#c341 .author")
    assert (shown(long), long.inner_text("#part span")) == ([339, 341], "By gus: 1 comment")
    long.select_option("#person", label="cat (99)")
    assert long.locator("article:visible:not(.context) .author").all_text_contents() == ["cat"] * 99
    long.go_back()
    long.wait_for_selector("#part:has-text('By gus')")
    long.go_back()
    long.wait_for_selector("#part", state="hidden")
    assert len(shown(long)) == 342


def test_back_keeps_the_folds_and_the_place(long, long_page):
    long.click("#c2 button")
    long.click("#c339 button")
    long.click("#contested a")
    long.click("#ends a:has-text('gus')")  # into the folded branch
    assert 341 in shown(long)
    long.click("#c336 button")
    long.go_back()
    long.wait_for_selector("#c339 #ends")
    folded = [n for n in range(1, 343) if not (3 <= n <= 41 or n in (337, 338) or n > 339)]
    assert shown(long) == folded
    long.click("#c201 footer a")
    before = settled_top(long, "#c202")
    long.click("#c202 header a[href='#c201']")
    long.go_back()
    assert settled_top(long, "#c202") == pytest.approx(before, abs=2)
    long.goto(long_page.with_name("away.html").as_uri())
    long.go_back()
    assert settled_top(long, "#c202") == pytest.approx(before, abs=2)
    assert shown(long) == folded


def test_the_keyboard_skips_ahead(long):
    long.keyboard.press("Tab")
    long.keyboard.press("Enter")
    reached = []
    for key in "jjjpnnkJ":
        long.keyboard.press(key)
        reached.append(int(long.get_attribute(":focus", "data-number")))
    assert reached == [2, 3, 4, 3, 42, 45, 44, 45]
    assert 0 < settled_top(long, ":focus") < 200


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
