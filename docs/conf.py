"""The manual as a site: make docs."""

from pathlib import Path

from mcflow import __version__ as release  # noqa: F401

project = html_title = "mcflow"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme, html_show_copyright = "furo", False
default_role, smartquotes = "literal", False
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints, autodoc_typehints_description_target = "description", "documented_params"
python_use_unqualified_type_names = True
maximum_signature_line_length = 100
toc_object_entries_show_parents = "hide"

FROM_THE_TOP = {"index": "README.md", "changelog": "CHANGELOG.md"}


def with_pages_from_the_top(app, page, source):
    if page in FROM_THE_TOP:
        text = (Path(__file__).parents[1] / FROM_THE_TOP[page]).read_text("utf-8")
        source[0] = text.replace("](docs/", "](") + source[0]
    for link in "](../CHANGELOG.md", "](CHANGELOG.md":
        source[0] = source[0].replace(link, "](changelog.md")


def setup(app):
    app.connect("source-read", with_pages_from_the_top)
