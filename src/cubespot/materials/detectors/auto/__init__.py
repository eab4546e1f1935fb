"""The default detector: a small network weighs many kinds of evidence. See docs/auto.md."""
