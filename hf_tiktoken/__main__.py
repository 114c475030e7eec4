"""`python -m hf_tiktoken` is the `hf-tiktoken` command."""

import sys

from hf_tiktoken.cli import main

if __name__ == "__main__":
    sys.exit(main())
