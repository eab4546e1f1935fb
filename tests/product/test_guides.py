"""Every command and Python block of the guides runs on the real data. Training is cut short."""

import re
import shlex
from pathlib import Path

import pytest

from cubespot.core.extras import has_extra

GUIDES = sorted((Path(__file__).parents[2] / "docs/guides").glob("*.md"))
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
