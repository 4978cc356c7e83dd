"""One file for each format. Each gives ``Table``s, and knows of columns but not of what they mean."""
