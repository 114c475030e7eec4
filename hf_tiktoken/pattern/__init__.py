"""Split patterns: parsing them, compiling them to a table, and translating them for `tokenizers`."""
