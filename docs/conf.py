"""Sphinx builds the manual, and the reference from the docstrings: ``make docs``."""

project = "debategraph"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
root_doc = "docs/index"
include_patterns = ["docs/*", "CHANGELOG.md", "debategraph/bundled/*/README.md"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "description"
napoleon_use_ivar = True
suppress_warnings = ["misc.highlighting_failure"]  # Pygments knows no CSV
