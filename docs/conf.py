"""The settings of the documentation site. Build it with ``tox -e docs``."""

import mpc_eval

project = "mpc-eval"
release = mpc_eval.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 4
autodoc_member_order = "bysource"
autodoc_typehints = "none"
maximum_signature_line_length = 90
