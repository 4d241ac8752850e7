"""Two-way cuts, and measures of any grouping."""
