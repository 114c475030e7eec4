"""Split patterns: parsing them, and compiling them to a table.

Start at `syntax.py`, which says what a pattern may hold. `automaton.py` makes the table that the engine runs.
"""
