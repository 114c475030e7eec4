"""Text to flat ids, offsets and word starts, by whichever path is quickest. All paths give the same answer."""
