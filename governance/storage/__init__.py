"""The files that a run leaves for a later one. Their formats are released, so each opens in every later version."""
