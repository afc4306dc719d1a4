import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import vqa_tf
from tests import toy
from tests.exports.web.helpers import COLOUR, SIDE, STORED
from tests.photo_kinds import encoded, photo_kinds, write_swapped
from vqa_tf.core.manifest import write_manifest
from vqa_tf.data.images import Preprocessing, open_photo
from vqa_tf.exports.web.litert_js import runtime_files
from vqa_tf.exports.web.site import replace_site, write_site

OFFLINE = "It now works offline too."


def choose(page, content):
    page.set_input_files("#file", {"name": "photo.jpg", "mimeType": "image/jpeg", "buffer": content})


def ask(page, question):
    page.get_by_role("textbox", name="Question").fill(question)
    page.get_by_role("button", name="Ask").click()


def expect_answer(page, answer):
    """Asks the colour of a band that is red."""
    choose(page, (STORED / "red-top.png").read_bytes())
    ask(page, COLOUR)
    expect(page.locator(".answer")).to_have_text([answer])


def export_over(site, synonyms=()):
    """Replaces the site's model by a stored late fusion, whose answers are in capitals."""
    bundle = Path(shutil.copytree(STORED / "fusion-bundle", "bundle"))
    answers = [answer.upper() for answer in json.loads((bundle / "answers.json").read_text())]
    (bundle / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")
    if synonyms:
        (bundle / "synonyms.json").write_text(json.dumps(synonyms))
    manifest = json.loads((bundle / "manifest.json").read_text())
    (bundle / "manifest.json").unlink()
    write_manifest(bundle, "tflite", {key: manifest[key] for key in manifest.keys() - {"digest"}})
    Path("new").mkdir()
    write_site(bundle, runtime_files(), Path("new"))
    replace_site(Path("new"), site)


def test_on_a_phone_it_answers_from_the_camera_from_a_turned_photo_and_offline(page, host):
    requests, errors = [], []
    page.context.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.context.grant_permissions(["camera"])
    page.goto(host.address)
    page.get_by_role("button", name="Live camera").tap()
    page.get_by_role("button", name="Use this picture").tap()
    ask(page, COLOUR)
    ask(page, SIDE)
    expect(page.locator(".answer")).to_have_text(["bottom", "green"])
    expect(page.locator("#viewfinder")).to_have_js_property("srcObject", None)
    choose(page, photo_kinds()["exif 3"][0])  # it is stored upside down
    expect(page.locator(".answer")).to_have_text(["top", "red"])
    choose(page, b"text")
    expect(page.get_by_role("alert").filter(visible=True)).to_contain_text("cannot read it as a picture")
    expect(page.locator("header")).to_contain_text(OFFLINE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    host.server_close()
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    page.reload()
    expect_answer(page, "red")
    assert any("/parts/" in url for url in requests) and not errors
    assert all(url.removeprefix("blob:").startswith(host.address.removesuffix("my%20shop/")) for url in requests)


def test_a_download_resumes_and_a_new_export_replaces_the_old_one_only_when_whole(page, host, site):
    host.whole_parts = 2
    page.goto(host.address)
    expect(page.locator("header")).to_contain_text("download was cut off")
    choose(page, (STORED / "red-top.png").read_bytes())
    ask(page, COLOUR)  # it waits for the model
    host.whole_parts = float("inf")
    page.get_by_role("button", name="Try again").tap()
    expect(page.locator(".answer")).to_have_text(["red"])
    assert len(host.parts) == len(set(host.parts)) + 1
    expect(page.locator("header")).to_contain_text(OFFLINE)

    old_parts = {file.name for file in (site / "parts").iterdir()}
    export_over(site)
    host.whole_parts = len(host.parts) + 1
    page.reload()
    expect(page.locator("header")).to_contain_text("download was cut off")
    host.RequestHandlerClass, handler = lambda *_: None, host.RequestHandlerClass  # it hangs up on every request
    page.reload()
    expect_answer(page, "red")

    host.RequestHandlerClass, host.whole_parts = handler, float("inf")
    page.reload()
    expect_answer(page, "RED")
    stored = page.evaluate("async () => (await (await caches.open((await caches.keys())[0])).keys()).map((r) => r.url)")
    stale = old_parts - {file.name for file in (site / "parts").iterdir()}
    assert stale and not any(name in url for name in stale for url in stored)


def test_over_plain_http_and_without_relaxed_simd_it_still_answers(page, host, site):
    core = next(site.glob("litert-*/core.js"))  # as in Safari
    core.write_text(core.read_text().replace("tryWasm(WASM_RELAXED_SIMD_CHECK)", "{ supported: false }"))
    page.goto(host.address.replace("127.0.0.1", "shop.test"))
    expect_answer(page, "red")
    files = json.loads((site / "manifest.json").read_text())["files"]
    assert any(files["litert_wasm_compat_internal.wasm"][0]["path"] in path for path in host.parts)
    assert not page.evaluate("isSecureContext") and OFFLINE not in page.inner_text("header")
    expect(page.get_by_role("button", name="Take a photo")).to_be_visible()
    expect(page.get_by_role("button", name="Live camera")).to_be_hidden()


def test_the_module_replies_as_python_does_from_another_page(page, host, site):
    export_over(site, synonyms=[["GREEN", "RED", "BLUE"]])
    questions = [SIDE, COLOUR, "What colour is the constructor?", f"{'It is a band. ' * 9}{SIDE}", "band " * 40]
    page.goto(f"{host.address}../")
    result = page.evaluate(
        """async ([bytes, questions]) => {
            const steps = [];
            const { load } = await import("./my shop/vqa.js");
            const model = await load({ onProgress: ({ loaded, total }) => steps.push(loaded / total) });
            const photo = new Blob([new Uint8Array(bytes)]);
            const replies = await Promise.all(questions.map((question) => model.ask(photo, question, { top: 2 })));
            const drawn = await model.ask(await createImageBitmap(photo), questions[0], { top: 2 });
            const failure = (...values) => model.ask(...values).catch((error) => error.message);
            const errors = [await failure(photo, "?"), await failure("photo.jpg", "Why?")];
            model.close();
            return { steps, replies, drawn, errors: [...errors, await failure(photo, "Why?")] };
        }""",
        [list((STORED / "red-top.png").read_bytes()), questions],
    )
    assert result["steps"] == sorted(result["steps"]) and (result["steps"][0], result["steps"][-1]) == (0, 1)
    for ours, reply in zip(result["replies"], vqa_tf.ask(STORED / "red-top.png", questions, site, top=2), strict=True):
        assert [each["score"] for each in ours.pop("top")] == pytest.approx([c.score for c in reply.top], abs=1e-3)
        theirs = dataclasses.asdict(reply) | {"score": pytest.approx(reply.score, abs=1e-3)}
        assert ours == {key: theirs[key] for key in theirs.keys() - {"image", "top"}}
    assert result["drawn"]["score"] == result["replies"][0]["score"]
    for message, part in zip(result["errors"], ("has no words", "must be a file", "has been closed"), strict=True):
        assert part in message


def test_every_kind_of_photo_that_browsers_read_gives_pillows_pixels(page, host):
    photos = {name: data for name, (data, _) in photo_kinds().items() if not name.startswith(("heic", "tiff"))}
    del photos["webp exif"]  # Chromium does not turn it
    photos["profile"] = write_swapped(STORED / "red-top.png", Path("swapped.png")).read_bytes()
    photos["several strips"] = encoded(toy.picture("red", "top").resize((1501, 1100)), "JPEG")
    page.goto(f"{host.address}../")
    differences = {}
    for name, data in photos.items():
        for rule in (Preprocessing(24), Preprocessing(24, centre_square=True)):
            ours = page.evaluate(
                """async ([hex, rule]) => {
                    const { decode, pixelsOf } = await import("./my shop/pixels.js");
                    return pixelsOf(await decode(new Blob([Uint8Array.fromHex(hex)])), rule).toHex();
                }""",
                [data.hex(), dataclasses.asdict(rule)],
            )
            difference = np.frombuffer(bytes.fromhex(ours), np.uint8).astype(int) - rule(open_photo(data)).ravel()
            differences[name] = max(differences.get(name, 0), np.abs(difference).max())
    rounded = {"cmyk", "profile"}  # the browser converts their colours by its own arithmetic
    assert {name: most for name, most in differences.items() if most > 2 * (name in rounded)} == {}
