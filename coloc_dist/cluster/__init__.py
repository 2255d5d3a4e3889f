"""Runs the stages on Dask. No other package imports it."""
