"""One command a module: `name.py` holds the NamedTuple `NameCommand`.

Its docstring is the help, its fields are the options (see `arguments.Option`), and `run` does the work.
Slow imports go inside `run`, because `--help` and Tab completion import every module here.
"""
