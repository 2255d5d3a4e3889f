"""What `import coloc_dist` offers, and what the command line calls."""
