"""The stages of a class: index, extract, fit, propose, solve and publish.

Each is a module whose `run(job)` reads what the earlier stages left in the run directory, and
writes its own output there. None of them knows Dask.
"""
