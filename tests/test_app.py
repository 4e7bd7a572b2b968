"""The page, served by the real command and used in Chromium."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from skimage import data
from two_layers import TwoLayers

import crispdepth

SCENE = TwoLayers(data.astronaut()[20:180, 130:330], data.coffee()[100:260, 300:500])
GUARD = (
    "import os, signal, sys; sys.addaudithook(lambda event, given: event == 'socket.getaddrinfo'"
    " and given[0] not in (None, '127.0.0.1') and os._exit(9));"
    "signal.signal(signal.SIGHUP, signal.SIG_DFL);"  # as in a terminal, also under nohup
    "from crispdepth.cli.main import main; main()"
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, tiny_models):
    home, scratch = (tmp_path_factory.mktemp(each) for each in ("home", "scratch"))
    (home / "secret.txt").write_text("secret")
    command = [sys.executable, "-c", GUARD, "app", "--port", "0", "--model", tiny_models.metric]
    environment = os.environ | {"TMPDIR": str(scratch), "GRADIO_ALLOWED_PATHS": str(home)}
    with subprocess.Popen(
        command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        address = next(each for each in process.stderr if each.startswith("Open ")).split()[1][:-1]
        yield SimpleNamespace(address=address, home=home)
        assert process.poll() is None
        process.send_signal(signal.SIGHUP)  # as when its terminal is closed
        process.communicate(timeout=30)
    assert not list(scratch.glob("crispdepth-*"))


def ask(url, body=None, **headers):
    content = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, content, {"Content-Type": "application/json", **headers})
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def test_it_serves_this_machine_and_its_own_files_alone(server):
    assert server.address.startswith("http://127.0.0.1:")
    assert ask(server.address)[0] == 200
    assert ask(server.address, Host="elsewhere.test")[0] == 403
    assert ask(server.address, Origin="http://elsewhere.test")[0] == 403
    for name in ("secret.txt", server.home / "secret.txt"):
        assert ask(f"{server.address}/gradio_api/file={name}")[0] == 403


def test_a_file_that_was_not_uploaded_is_not_read(server):
    Image.fromarray(SCENE.view()).save(path := server.home / "private.png")
    api = f"{server.address}/gradio_api"
    sent = httpx.post(f"{api}/upload", files={"files": path.read_bytes()}, trust_env=False)
    for file, outcome in ((sent.json()[0], "complete"), (str(path), "error")):
        given = {"data": [None, {"path": file, "meta": {"_type": "gradio.FileData"}}]}
        event = json.loads(ask(f"{api}/call/take_photo", given)[1])["event_id"]
        assert f"event: {outcome}" in ask(f"{api}/call/take_photo/{event}")[1]


@pytest.fixture
def page(server):
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page, outside = browser.new_page(viewport={"width": 1280, "height": 900}), []

        def stop(route):
            outside.append(route.request.url)
            route.abort()

        page.route(lambda url: not url.startswith((server.address, "blob:", "data:")), stop)
        expect.set_options(timeout=60_000)
        page.goto(server.address)
        yield page
        assert outside == []


def download(page, name):
    with page.expect_download() as waiting:
        page.locator(f"#files a[download='{name}']").click()
    return waiting.value.path()


def test_a_depth_file_is_sharpened_focused_turned_and_downloaded(page, tmp_path):
    Image.fromarray(SCENE.view()).save(tmp_path / "my photo.png")
    np.save(tmp_path / "z.npy", SCENE.depth.resized(40, 50).values)
    page.locator("#photo input[type=file]").set_input_files(tmp_path / "my photo.png")
    expect(page.locator("#caption")).to_contain_text("predicted: metric depth, 200×160")
    page.get_by_role("tab", name="Bokeh").click()
    expect(page.locator("#bokeh img")).to_be_visible()  # or it could be taken for the next one
    page.get_by_role("tab", name="Compare").click()
    page.locator("#depth input[type=file]").set_input_files(tmp_path / "z.npy")
    expect(page.get_by_text("z.npy: does not say what its values mean")).to_be_visible()
    page.get_by_label("Its kind").click()
    page.get_by_role("option", name="metric").click()
    expect(page.locator("#caption")).to_contain_text("sharpened")
    expect(page.locator("#slider img")).to_have_count(2)

    page.get_by_role("tab", name="Bokeh").click()
    picture = page.locator("#bokeh img")
    expect(picture).to_have_js_property("naturalWidth", 200)  # a click before that is ignored
    first, box = picture.get_attribute("src"), picture.bounding_box()
    picture.click(position={"x": box["width"] / 2 - 70, "y": box["height"] / 2 - 70})
    expect(picture).not_to_have_attribute("src", first)

    with page.expect_response(lambda each: each.url.endswith(".glb") and each.ok, timeout=60_000):
        page.get_by_role("tab", name="3D").click()
    expect(page.locator("#viewer canvas")).to_be_visible()

    page.get_by_role("tab", name="Download").click()
    for name in ("Depth: exr", "Mesh: ply", "Bokeh", "Stereo pair", "Parallax loop"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_role("button", name="Make files").click()
    expect(page.locator("#files a[download]")).to_have_count(6)
    shutil.copy(download(page, "my photo.exr"), tmp_path / "found.exr")
    found = crispdepth.read_depth(tmp_path / "found.exr")
    assert np.mean(np.abs(found.values - SCENE.depth.values) > 0.1) < 0.02
    change = np.abs(np.int16(Image.open(Path(download(page, "my photo_bokeh.jpg")))) - SCENE.view())
    assert change[SCENE.distance > 9].mean() < 0.5 * change[SCENE.distance < -9].mean()


def drop(page, zone, path):
    """As a file dragged onto it, which a zone that is full would ignore."""
    files = page.evaluate_handle(
        """([name, bytes]) => {
            const dragged = new DataTransfer();
            dragged.items.add(new File([new Uint8Array(bytes)], name));
            return dragged;
        }""",
        [path.name, list(path.read_bytes())],
    )
    page.locator(f"#{zone} button:has(input[type=file])").dispatch_event(
        "drop", {"dataTransfer": files}
    )


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def test_one_stream_carries_all_the_steps_of_an_action(page, tmp_path):
    streams = []
    page.on("request", lambda each: "queue/data" in each.url and streams.append(each))
    Image.fromarray(SCENE.view()).save(tmp_path / "a.png")
    drop(page, "photo", tmp_path / "a.png")
    open_tab(page, "Bokeh")
    expect(page.locator("#focus")).to_contain_text("the subject")
    assert len(streams) <= 2  # the first step may end before the others are queued


def test_nothing_of_one_photo_outlives_it(page, tmp_path):
    Image.fromarray(SCENE.view()).save(tmp_path / "first.jpg")
    Image.fromarray(SCENE.view()[:80, :100]).save(tmp_path / "second.jpg")
    SCENE.depth.resized(40, 50).save(tmp_path / "z.exr")
    drop(page, "photo", tmp_path / "first.jpg")
    expect(page.locator("#caption")).to_contain_text("200×160")
    drop(page, "depth", tmp_path / "z.exr")
    expect(page.locator("#caption")).to_contain_text("sharpened")
    open_tab(page, "Download")
    page.get_by_role("checkbox", name="Parallax loop").check()
    page.get_by_role("button", name="Make files").click()
    drop(page, "photo", tmp_path / "second.jpg")
    expect(page.locator("#caption")).to_contain_text("predicted: metric depth, 100×80")
    page.get_by_role("checkbox", name="Parallax loop").uncheck()
    seen = set()
    page.get_by_role("button", name="Make files").click()  # it waits for the first photo's
    deadline = time.monotonic() + 120
    while "second_depth.png" not in seen and time.monotonic() < deadline:
        seen |= set(
            page.locator("#files a[download]").evaluate_all("as => as.map(a => a.download)")
        )
    assert seen == {"second_depth.png"}


def test_the_page_keeps_choices_explains_depth_and_shows_no_error(page, tmp_path):
    Image.fromarray(SCENE.view()).save(tmp_path / "a.png")
    centimetres = np.uint16(SCENE.depth.values * 100)
    centimetres[:20, :20] = 999
    Image.fromarray(centimetres).save(tmp_path / "z.png")
    page.evaluate(
        """new MutationObserver(() => {
            window.erred ||= document.querySelector(".toast-body.error, span.error")?.outerHTML;
        }).observe(document.body, {childList: true, subtree: true})"""
    )
    drop(page, "photo", tmp_path / "a.png")
    expect(page.locator("#legend")).to_contain_text(" m")
    drop(page, "depth", tmp_path / "z.png")
    expect(page.locator("#caption")).to_contain_text("does not say what its values mean")
    page.get_by_label("Its kind").click()
    page.get_by_role("option", name="metric").click()
    for label, typed in (("Its missing value", "999"), ("Its scale", "1")):
        page.get_by_label(label).fill(typed)
        page.get_by_label(label).press("Enter")
    expect(page.locator("#caption")).to_contain_text("sharpened")

    open_tab(page, "Measure")
    ruler = page.locator("#ruler img")
    expect(ruler).to_have_js_property("naturalWidth", 200)
    ruler.click()
    expect(page.locator("#distance")).to_contain_text(f"Here: {centimetres[80, 100]} m")

    open_tab(page, "Bokeh")
    expect(page.locator("#bokeh img")).to_have_js_property("naturalWidth", 200)
    page.locator("#bokeh img").click()
    expect(page.locator("#focus")).to_contain_text("the ring")
    page.get_by_label("number input for Aperture").fill("")
    open_tab(page, "Download")
    for name in ("Depth: mm", "Depth: exr"):
        page.get_by_role("checkbox", name=name).check()
    page.get_by_label("Its scale").focus()
    page.get_by_role("button", name="Make files").click()
    expect(page.locator("#faults")).to_contain_text("Depth: mm: format mm holds up to")
    expect(page.locator("#files a[download]")).to_have_count(2)
    expect(page.get_by_role("checkbox", name="Depth: png (inverse depth")).to_be_checked()
    shutil.copy(download(page, "a.exr"), tmp_path / "found.exr")
    assert np.count_nonzero(~crispdepth.read_depth(tmp_path / "found.exr").valid) == 400

    open_tab(page, "Bokeh")
    expect(page.locator("#focus")).to_contain_text("the ring")
    page.get_by_label("number input for Aperture").fill("4")
    open_tab(page, "Download")
    expect(page.locator("#files a[download]")).to_have_count(0)
    assert page.evaluate("window.erred") is None


def test_the_3d_view_follows_a_typed_ratio_and_starts_afresh_for_a_new_photo(page, tmp_path):
    def mesh_loaded():
        return page.expect_response(lambda each: each.url.endswith(".glb"), timeout=60_000)

    Image.fromarray(SCENE.view()).save(tmp_path / "a.png")
    crispdepth.Depth(SCENE.depth.inverse, "disparity").save(tmp_path / "z.exr")
    drop(page, "photo", tmp_path / "a.png")
    expect(page.locator("#caption")).to_contain_text("predicted")
    drop(page, "depth", tmp_path / "z.exr")
    expect(page.locator("#caption")).to_contain_text("disparity")
    with mesh_loaded():
        open_tab(page, "3D")
    with mesh_loaded():
        page.get_by_label("number input for Farthest").fill("12")
    page.locator("#viewer canvas").evaluate("canvas => canvas.dataset.turned = 1")
    with mesh_loaded():
        drop(page, "photo", tmp_path / "a.png")
    expect(page.locator("#viewer canvas")).not_to_have_attribute("data-turned", "1")
