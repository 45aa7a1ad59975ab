"""Looks at made-up reports and lab pages through Chromium's debugging pipe. Run it through tools/test_pages."""

import itertools
import json
import subprocess
import time
from xml.etree import ElementTree

import pytest

HOSTILE = "<script>document.title='owned'</script>"
PAGES = ["one/report", "twenty/report", "smoke/report", "hostile/report", "compared/report", "lab", "job"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    subprocess.run(["bazel-bin/farm/report/simulate_reports", folder], check=True)
    return folder


@pytest.fixture(scope="module")
def look(folder):
    """Gives a function that loads a page at a width, and evaluates an expression in it."""
    flags = "--headless --no-sandbox --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND'"
    command = f'exec chromium {flags} --user-data-dir="$0" --remote-debugging-pipe 3<&0 4>&1 &>/dev/null'
    with subprocess.Popen(
        ["bash", "-c", command, folder / "profile"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as browser:
        numbers = itertools.count(1)

        def call(method, session=None, **parameters):
            request = {"id": next(numbers), "method": method, "params": parameters} | (
                {"sessionId": session} if session else {}
            )
            browser.stdin.write(json.dumps(request).encode() + b"\0")
            browser.stdin.flush()
            while True:
                reply = json.loads(
                    b"".join(itertools.takewhile(lambda c: c not in b"\0", iter(lambda: browser.stdout.read(1), None)))
                )
                if reply.get("id") == request["id"]:
                    return reply["result"]

        tab = call("Target.attachToTarget", flatten=True, **call("Target.createTarget", url="about:blank"))["sessionId"]

        def evaluate(expression):
            return call("Runtime.evaluate", tab, expression=expression, returnByValue=True)["result"]["value"]

        def look(page, width, expression):
            call("Emulation.setDeviceMetricsOverride", tab, width=width, height=900, deviceScaleFactor=1, mobile=False)
            call("Page.navigate", tab, url=(folder / f"{page}.html").as_uri())
            while evaluate("document.readyState") != "complete":
                time.sleep(0.02)
            return evaluate(expression)

        yield look
        browser.terminate()


@pytest.mark.parametrize("page", PAGES)
@pytest.mark.parametrize("width", [1280, 360])
def test_a_page_fits_its_window_and_holds_nothing_foreign(look, page, width):
    assert look(
        page,
        width,
        """(document.querySelectorAll('details').forEach(d => d.open = true), [
        document.documentElement.scrollWidth <= innerWidth,
        document.querySelectorAll('script, img, iframe, link, object').length,
        performance.getEntriesByType('resource').length,
        /simulated/i.test(document.body.innerText)])""",
    ) == [True, 0, 0, True]


@pytest.mark.parametrize("page", ["hostile/report", "compared/report", "lab", "job"])
def test_hostile_names_show_as_text(look, page):
    title, text = look(page, 1280, "[document.title, document.body.innerText]")
    assert title != "owned"
    assert HOSTILE in text
    assert "{{ 1 + 1 }}" in text


def test_a_hostile_class_name_is_one_cell(look):
    cells = look(
        "hostile/report",
        1280,
        "[...document.querySelectorAll(':is(.sizes, .classes) td:first-child')].map(c => c.firstChild.data.trim())",
    )
    assert cells[:4] == ["small", "medium", "large", "bicycle"]
    assert [HOSTILE in cell for cell in cells].count(True) == 1


@pytest.mark.parametrize("page", ["one/report", "twenty/report"])
def test_the_first_screen_has_the_verdict_and_every_gate(look, page):
    assert look(
        page,
        1280,
        """[document.querySelector('h1').innerText,
        document.querySelector('.gates').getBoundingClientRect().bottom < innerHeight]""",
    ) == ["FAIL", True]


def test_only_a_release_policy_heads_a_qualification(look):
    assert "not a release qualification" in look("smoke/report", 1280, "document.querySelector('header').innerText")
    assert "not a release" not in look("one/report", 1280, "document.querySelector('header').innerText")


def test_twenty_boards_are_small_and_keep_a_single_slow_frame(folder, look):
    assert (folder / "twenty/report.html").stat().st_size < 5e6
    tops = look(
        "twenty/report",
        1280,
        """[...document.querySelectorAll('.timeline figure:first-child')].map(
        figure => Math.max(...[...figure.querySelectorAll('text[x="-6"]')].map(label => +label.textContent)))""",
    )
    assert [top > 2000 for top in tops].count(True) == 1


def test_junit_is_well_formed(folder):
    suite = ElementTree.parse(folder / "hostile/junit.xml").find("testsuite")
    assert HOSTILE in suite.get("name")
    assert int(suite.get("failures")) == len(suite.findall("testcase/failure")) > 0
