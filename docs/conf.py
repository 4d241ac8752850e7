"""The settings of the site that ``make docs`` builds, from the repository's Markdown pages and the docstrings."""

project = "gpuspectral"
root_doc = "docs/index"
include_patterns = ["*.md", "docs/*.md", "docs/*.rst"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
default_role = "py:obj"  # In a docstring, `name` links to that object.
myst_heading_anchors = 3
myst_enable_extensions = ["html_image"]
autodoc_typehints = "none"  # The docstrings give the types in words.
autodoc_mock_imports = ["torch", "torch_geometric"]
napoleon_use_ivar = True
