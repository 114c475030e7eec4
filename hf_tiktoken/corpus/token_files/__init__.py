"""Writes and reads files of token ids: Parquet, a flat `.bin`, and Megatron's `.bin` with its `.idx`.

Start at `output.TokenOutput`, which writes a job as one file or as shards and guards the user's own files,
and at `formats`, which reads and writes one token file. Each file carries a `recipe.Recipe`.
"""
