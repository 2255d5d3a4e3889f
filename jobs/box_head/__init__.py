"""Fits the `dino` recipe's box head. `python -m jobs.box_head --help` gives the steps."""
