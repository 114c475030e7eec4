"""Turns chats into rows of ids and labels for fine-tuning.

Start at `labelling.ChatLabeller`. It takes a `Chat` from `layouts`, has `template` render it in `sandbox`,
asks `replies` which characters the model would generate, and encodes the text through `control_tokens`.
`lengths` then drops, truncates or packs the rows.
"""
