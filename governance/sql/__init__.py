"""SQL text in, statements and column flows out. The only code that splits, lexes or parses SQL."""
