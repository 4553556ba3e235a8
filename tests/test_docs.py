"""The examples in the README and the manual run, and their links lead somewhere."""

import ast
import re
import shlex
import sys
import tomllib
from pathlib import Path

import matplotlib
import pytest
from matplotlib import pyplot

import mcflow
from mcflow.cli import main
from tests.helpers import ROOT, cli
from tests.sample_files import provide_files

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(ROOT)))


def commands(block):
    return [shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines()]


def run_command(words):
    """As a shell would, but in this process, which has its libraries loaded."""
    program, *words = words
    assert program == "mcflow", "what is not run goes in a console block"
    *words, _, target = words if ">" in words else (*words, ">", None)
    expanded = (sorted(Path().glob(word)) if "*" in word else [word] for word in words)
    result = cli(*(word for some in expanded for word in some))
    assert result.exit_code == 0, (words, result.output)
    if target:
        Path(target).write_text(result.stdout, "utf-8")


def run_examples(page):
    """A block that starts with a file's name, as a comment, is saved under that name."""
    text, names = page.read_text("utf-8"), {}
    provide_files(page)
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            Path(named[1]).write_text(block, "utf-8")
        elif language == "python":
            exec(compile(block, str(page), "exec"), names)
        elif language == "toml" and "model" in (keys := tomllib.loads(block)):
            mcflow.Sweep.load(keys).check()
        elif language == "sh":
            for words in commands(block):
                run_command(words)
        elif language == "console":
            for _, name, *words in (one for one in commands(block) if one[0] == "mcflow"):
                command = main.commands[name]
                command.make_parser(command.context_class(command)).parse_args(words)


@every_page
def test_examples(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delitem(sys.modules, "mylab", raising=False)
    run_examples(page)
    pyplot.close("all")


@every_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize("folder", ["benchmarks", "workflows"])
def test_the_scripts_that_take_minutes_import_what_exists(folder):
    trees = (ast.parse(path.read_text("utf-8")) for path in (ROOT / folder).rglob("*.py"))
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mcflow"):
            exec(ast.unparse(node), {})
