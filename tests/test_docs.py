"""Every command and Python block of the guides runs on the real data. Training is cut short."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from cubespot.core.extras import has_extra

ROOT = Path(__file__).parents[1]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
BLOCK = re.compile(r"^```(sh|python|text)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda path: path.stem)
def test_the_guide_runs(guide, data, cli, tmp_path, monkeypatch):
    text = guide.read_text("utf-8")
    if "cubespot train" in text and not has_extra("deep"):
        pytest.skip("needs the deep extra")
    monkeypatch.chdir(tmp_path)
    Path("data").symlink_to(data)
    text = re.sub(r"--max-minutes \d+", "--max-minutes 0.03 --no-pretrained", text)
    text = re.sub(r"max_minutes=\d+", "max_minutes=0.03, pretrained=False", text)
    names, out = {}, ""
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(code, names)
        elif language == "text":
            # What a guide quotes is what the last command printed.
            assert " ".join(code.split()) in " ".join(out.split())
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *words = shlex.split(line)
                status, out, err = cli(*words)
                assert (program, status) == ("cubespot", 0), err
    assert out


def test_the_docs_link_to_what_exists():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for link, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
            target = page.parent / link if link else page
            assert target.exists(), f"{page.name}: {link}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page.name}: {link}#{anchor}"


def test_the_command_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/write_commands.py"))["page"]()
    written = (ROOT / "docs/commands.md").read_text("utf-8")
    assert set(re.findall(r"`--[\w-]+`", page)) == set(re.findall(r"`--[\w-]+`", written))
