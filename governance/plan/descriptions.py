"""When a description needs no write."""

from governance.model import AnyConfiguredTable


def is_in_sync(declared: str, live: str | None, table: AnyConfiguredTable | None) -> bool:
    """Equal, white space aside. To contain it is enough only where the pipeline wraps a team's text in its own."""
    wanted, actual = " ".join(declared.split()), " ".join((live or "").split())
    return wanted in actual if table and table.definition.wraps_descriptions else wanted == actual
