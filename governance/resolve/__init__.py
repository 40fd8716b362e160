"""The only place that decides what is hidden: declared and live tables in, one immutable resolution out.

project merges the sources and applies the rules. selection chooses a run's tables, and graph traces them.
propagation carries tags along the traces, decisions settles each column, and resolver runs those steps.
"""
