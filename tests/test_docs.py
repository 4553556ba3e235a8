"""The examples in the README and the manual run, and their links lead somewhere."""

import re
import shlex
import tomllib

import matplotlib
import pytest
from matplotlib import pyplot

import mcflow
from mcflow.cli import main
from tests.helpers import ROOT, cli

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
SELF_CONTAINED = {"README.md", "docs/cube.md"}
"""Pages whose `sh` blocks are quick, and need no file but those that the page makes."""
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))


def commands(block):
    lines = (line.removeprefix("$ ") for line in block.replace("\\\n", " ").splitlines())
    kept = (line.partition(" > ")[0] for line in lines if line.startswith("mcflow "))
    return [shlex.split(line, comments=True)[1:] for line in kept]


@every_page
def test_examples(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
        elif language == "toml" and "model" in (keys := tomllib.loads(block)):
            mcflow.Sweep.load(keys).check()
        elif language in ("sh", "console"):
            for words in commands(block):
                if language == "sh" and page.relative_to(ROOT).as_posix() in SELF_CONTAINED:
                    assert cli(*words).exit_code == 0, words
                else:  # the command and its options must at least exist
                    command = main.commands[words[0]]
                    command.make_parser(command.context_class(command)).parse_args(words[1:])
    pyplot.close("all")


@every_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
