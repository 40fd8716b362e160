"""The `check` section."""

from typing import Annotated

from pydantic import AfterValidator, Field

from governance.config.base import Settings, Texts


def _lower(texts: tuple[str, ...]) -> tuple[str, ...]:
    if not texts:
        raise ValueError("This cannot be empty. To turn a check off, set its severity to off under findings")
    return tuple(text.lower() for text in texts)


def _single_words(words: tuple[str, ...]) -> tuple[str, ...]:
    for word in words:
        if not word.isalpha():
            raise ValueError(f'"{word}" can match no part of a name. Write letters only, such as "stg"')
    return words


Lowered = Annotated[Texts, AfterValidator(_lower)]


class CheckSettings(Settings):
    contact_keys: Lowered = (
        *("dc_slack_channel", "dc_slack_channel_name", "dc_slack_channel_url", "dc_team_email"),
        *("contact", "slack", "slack_channel", "team_email", "group_email", "group_slack", "group_teams"),
    )
    """Meta keys, any of which says where to ask about a table."""
    access_keys: Lowered = (
        "dc_access_requirements",
        "dc_where_to_access_dataset",
        "access",
        "access_requirements",
    )
    """Meta keys, any of which says how to get access to a table."""
    staging_words: Annotated[Lowered, AfterValidator(_single_words)] = (
        *("stg", "staging", "int", "intermediate"),
        *("tmp", "temp", "scratch"),
    )
    """Whole parts of a table's or dataset's name that mark it as work in progress."""
    min_coverage: Annotated[float, Field(ge=0, le=100)] = 0
    """The least percentage of declared tables and columns that must have a description."""
