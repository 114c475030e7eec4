"""The playground command in a browser. Its only source of downloads is a stand-in for the Hub."""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from huggingface_hub import hf_hub_download

from hf_tiktoken.cli.playground.results import MOST_SHOWN
from tests.browser.conftest import PHONE

pytest.importorskip("gradio")
expect = pytest.importorskip("playwright.sync_api").expect

MINE = "a_rank_file_with_a_very_long_name_" * 2 + ".tiktoken"
COUNTS = ".hft td:nth-child(2)"
FAILED = "Could not load: see below"
EXTENT_OF_TEXT = """heading => {
    const range = new Range();
    range.selectNodeContents(heading);
    return range.getBoundingClientRect().toJSON()}"""


class Hub(BaseHTTPRequestHandler):
    """Serves GPT-2's vocabulary, once the test has set `server.released`."""

    def do_HEAD(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.send_header("ETag", '"1"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        if not self.path.endswith("/vocab.json"):
            return self.send_error(404)
        self.server.released.wait()
        self.do_HEAD()
        self.wfile.write(self.server.content)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content = Path(hf_hub_download("openai-community/gpt2", "vocab.json")).read_bytes()
        server.released = threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("playground")


@pytest.fixture(scope="module")
def address(browser, hub, folder, oracle):
    tokens = oracle("gpt2").decode_tokens_bytes(list(range(50256)))
    (folder / MINE).write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens)))
    environment = os.environ | {
        "GRADIO_SERVER_NAME": "127.0.0.2",
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_DOWNLOAD_TIMEOUT": "120",
        "HF_TIKTOKEN_VOCAB_DIR": "",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    # OpenAI's own downloads go to the stand-in too, which refuses to be their proxy.
    environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1")
    environment |= dict.fromkeys(("https_proxy", "HTTPS_PROXY"), environment["HF_ENDPOINT"])
    for name in ("GRADIO_TEMP_DIR", "HF_HUB_CACHE", "TIKTOKEN_CACHE_DIR", "HF_TIKTOKEN_CACHE_DIR"):
        environment[name] = str(folder / name)
    command = [sys.executable, "-m", "hf_tiktoken", "playground", "-e", MINE, "-e", "absent.tiktoken"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, cwd=folder) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture
def visit(address, new_page):
    def open_playground(**options):
        page = new_page(**options)
        hosts.add(urlsplit(address).hostname)
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.goto(address)
        expect(page.locator(COUNTS)).to_have_text(["28", FAILED])
        return page, page.get_by_label("Text", exact=True)

    hosts = set()
    yield open_playground
    assert hosts - {None} == {"127.0.0.1"}


def pick(page, name):
    page.get_by_label("Tokenizers").fill(name)
    page.get_by_role("option", name=name, exact=True).click()
    page.get_by_label("Tokenizers").blur()


def test_typing_updates_tokens_counts_and_price(visit, oracle):
    page, box = visit()
    assert page.evaluate("window.gradio_config.analytics_enabled") is False
    for word in ("Fragments", "dashed", "hex", "CRLF"):
        expect(page.locator(".legend")).to_contain_text(word)

    box.fill("")
    box.press_sequentially("Once ")
    expect(page.locator(".tokens .box")).to_have_text(["Once7454", "␣220"])
    expect(page.locator(".note").last).to_contain_text("ends in a space")
    expect(page.locator(".size")).to_have_text("5 characters, 5 bytes")
    page.get_by_label("Price").fill("2.5")
    expect(page.locator(".hft td:nth-child(3)")).to_have_text(["0.000005"])

    hostile = "<img/src=x/onerror=window.ran=1>${window.ran=1}{{value}}`"
    box.fill(hostile)
    expect(page.locator(COUNTS).first).to_have_text(str(len(oracle("gpt2").encode(hostile))))
    drawn = page.locator(".tokens .box").evaluate_all("spans => spans.map(s => s.firstChild.data)")
    assert "".join(drawn) == hostile
    assert page.evaluate("window.ran") is None

    page.get_by_label("Tokenizers").fill("gpt-4")
    expect(page.get_by_role("option", name="gpt-4 (cl100k_base)")).to_be_visible()
    expect(page.get_by_role("option", name="gpt-4o (o200k_base)", exact=True)).to_be_visible()

    # With no answer from the server, the count of the earlier text must go.
    page.route("**/queue/join*", lambda route: None)
    box.fill("other text")
    expect(page.locator(COUNTS).first).to_be_hidden()


def test_a_missing_file_or_a_download_holds_up_no_other_tokenizer_and_a_reload_keeps_all(visit, hub):
    page, box = visit()
    expect(page.locator(".note")).to_contain_text(re.compile("absent.tiktoken.*restart"))
    pick(page, "r50k_base")
    box.fill("Once upon a")
    expect(page.locator(COUNTS)).to_have_text(["3", FAILED, "Loading…"])
    hub.released.set()
    expect(page.locator(COUNTS)).to_have_text(["3", FAILED, "3"])

    page.reload()
    expect(page.locator(COUNTS)).to_have_text(["3", FAILED, "3"])
    expect(box).to_have_value("Once upon a")
    expect(page.locator(COUNTS).first).to_be_visible()
    first, second = (heading.evaluate(EXTENT_OF_TEXT) for heading in page.locator(".hft h3").all())
    assert first["right"] <= second["left"]
    assert "Once upon" not in page.evaluate("JSON.stringify(localStorage)")


def test_an_edit_that_leaves_the_text_as_it_was_keeps_the_results(visit, oracle):
    page, box = visit()
    count, keyboard = page.locator(COUNTS).first, page.context.new_cdp_session(page)
    box.fill("")
    keyboard.send("Input.imeSetComposition", {"text": "東京", "selectionStart": 2, "selectionEnd": 2})
    expect(count).to_have_text(str(len(oracle("gpt2").encode("東京"))))
    for select_first in (False, True):  # to confirm the input method's word, and to paste over it
        if select_first:
            box.select_text()
        page.keyboard.insert_text("東京")
        page.wait_for_timeout(700)
        assert (box.input_value(), count.is_visible()) == ("東京", True)


def test_enter_adds_the_tokenizer_of_exactly_that_name(visit, folder):
    page, _ = visit()
    for name in (MINE, "absent.tiktoken"):
        page.get_by_role("button", name=f"Remove {name}", exact=True).click()
    (folder / "private").mkdir()
    (folder / "private" / "tokenizer.json").write_text("{}")
    for name in ("gpt-4", "", "gpt-4", "gpt-4o-mini", "gpt-4-turbo", "azure/O3-mini", "P50K_e", "private"):
        page.get_by_label("Tokenizers").fill(name)
        page.keyboard.press("Enter")
    expect(page.locator(".hft td:first-child")).to_have_text(
        [
            *("gpt-4 (cl100k_base)", "gpt-4o-mini (o200k_base)", "gpt-4-turbo (cl100k_base)"),
            *("azure/O3-mini (o200k_base)", "p50k_edit", "private"),
        ]
    )
    expect(page.locator(".token")).to_have_count(6)
    expect(page.locator(".note", has_text="private:")).to_contain_text("no family or OpenAI model")
    page.get_by_label("Tokenizers").blur()
    page.get_by_role("button", name="Remove gpt-4o-mini", exact=True).click()
    expect(page.locator(".hft td:first-child").nth(1)).to_have_text("gpt-4-turbo (cl100k_base)")


def test_text_that_the_server_never_saw_is_kept_across_a_reload(visit):
    page, box = visit()
    page.context.set_offline(True)
    box.fill("Once")
    expect(page.get_by_text("Connection").first).to_be_visible()
    box.press_sequentially(" upon a", delay=30)
    page.get_by_label("Price").fill("3")
    page.context.set_offline(False)
    page.reload()
    expect(box).to_have_value("Once upon a")
    expect(page.get_by_label("Price")).to_have_value("3")
    expect(page.locator(COUNTS).first).to_have_text("3")


def test_each_line_of_the_box_runs_in_its_own_direction(visit):
    _, box = visit()
    for text, place_at_the_right_edge in (("שלום עולם", 0), ("Once", 4)):
        box.fill(text)
        box.click(position={"x": box.bounding_box()["width"] - 4, "y": 18})
        assert box.evaluate("box => box.selectionStart") == place_at_the_right_edge


def test_the_price_starts_empty_and_takes_a_decimal_comma(visit):
    page, _ = visit()
    price = page.get_by_label("Price")
    expect(price).to_have_value("")
    price.press_sequentially("2,50")
    expect(page.locator(".hft td:nth-child(3)")).to_have_text(["0.00007"])
    price.fill("1,500")
    expect(page.locator(".note", has_text="price")).to_contain_text("1500 or 1.5")
    expect(page.locator(".hft th")).to_have_count(4)


def test_a_long_text_is_drawn_whole_but_laid_out_only_where_it_is_in_sight(visit):
    page, box = visit()
    text = "吾輩は猫である。名前はまだ無い。" * 200
    box.fill(text)
    expect(page.locator(".size")).to_contain_text("3,200 characters")
    boxes = page.locator(".tokens .box")
    assert "".join(boxes.evaluate_all("spans => spans.map(s => s.firstChild.data)")) == text
    is_laid_out = "box => box.checkVisibility({contentVisibilityAuto: true})"
    assert not boxes.last.evaluate(is_laid_out)
    boxes.last.scroll_into_view_if_needed()
    page.wait_for_function(is_laid_out, arg=boxes.last.element_handle())


@pytest.mark.parametrize("device", [PHONE, {}], ids=["phone", "desktop"])
def test_after_a_long_paste_the_counts_are_in_sight_and_all_ids_can_be_copied(visit, oracle, device):
    page, box = visit(permissions=["clipboard-read", "clipboard-write"], **device)
    text = "".join(f"Line {number} of 猫.\n" for number in range(MOST_SHOWN // 10))
    ids = oracle("gpt2").encode(text)
    box.fill(text)
    count = page.locator(COUNTS).first
    expect(count).to_have_text(f"{len(ids):,}")
    expect(count).to_be_in_viewport(ratio=1)
    expect(page.locator(".tokens")).to_have_count(0)

    page.get_by_label("Price").fill("1000.001")
    last_heading = page.locator(".hft th").nth(4)
    expect(last_heading).to_have_text("fragments")
    page.locator(".figures").evaluate("table => table.scrollBy(1000, 0)")
    expect(last_heading).to_be_in_viewport(ratio=0.95)
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]

    page.get_by_role("button", name="Copy ids").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == ids
    page.locator(".ids").click()
    page.keyboard.press("Control+C")
    assert json.loads(page.evaluate("navigator.clipboard.readText()")) == ids
