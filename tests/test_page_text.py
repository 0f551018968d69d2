"""The viewer shows the text in a picture, and lets the user select it."""

from browsing import click_button, drag_mouse, locate_tile
from playwright.sync_api import expect
from printed_text import use_instant_reader, write_encoded_text
from serving import create_app_with_fake_models, serve_in_thread

LINES = "Wifi password", "<b>hunter2</b>"


def test_text_explains_a_hit_and_can_be_selected_and_hidden(visit, lib, tmp_path, monkeypatch):
    use_instant_reader(monkeypatch)
    path = write_encoded_text(tmp_path / "photos/note.png", "\n".join(LINES))
    lib.index(path.parent, objects=False, text="all")

    with serve_in_thread(create_app_with_fake_models(lib.path)) as base_url:
        page = visit(f"{base_url}/?q=text+contains+hunter2")
        locate_tile(page, "note.png").click()
        expect(page.get_by_label("Why it matched")).to_contain_text(f"shows the text “{LINES[1]}”")
        text_lines = page.locator(".text-line")
        expect(text_lines).to_have_text(list(LINES))

        drag_mouse(page, text_lines.first, (0.01, 0.5), (0.995, 1.5))
        assert page.evaluate("getSelection().toString()").splitlines() == list(LINES)

        click_button(page, "Text")
        expect(text_lines.first).to_be_hidden()
        page.close()
