"""Recipes turn pixels into candidate boxes, priors and features."""
