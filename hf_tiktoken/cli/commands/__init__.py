"""One subcommand a module: `NAME.py` holds the function `NAME`, whose docstring is its help.

Heavy imports go inside that function, because `--help` imports every module here.
"""
