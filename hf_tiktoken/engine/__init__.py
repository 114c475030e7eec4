"""Text to flat ids, offsets and word starts, by the quickest path. All paths give the same answer."""
