"""`datahub.meta_keys`: the keys that a table's meta must have, and the values that they may take."""

from collections.abc import Iterator
from difflib import get_close_matches

from governance.catalogue.meta_values import Malformed, as_text, is_blank, values_at
from governance.codes import catalogue as codes
from governance.codes.config import META_MALFORMED
from governance.config import Config
from governance.findings import Finding
from governance.hints import did_you_mean
from governance.model import Provenance, ResolvedTable


def key_findings(table: ResolvedTable, config: Config, opted_in: bool) -> Iterator[Finding]:
    ref, at = table.ref, table.declared_at
    for key, rule in config.datahub.meta_keys.items():
        try:
            values = [as_text(value).strip() for value in values_at(key, table.meta, table) if not is_blank(value)]
        except Malformed as problem:
            yield META_MALFORMED(f'{ref}: meta key "{key}" {problem}.', table=ref, at=at, key=key)
            continue
        if not values and key == config.conventions.owner_key:
            values = [owner.id for owner in table.owners if owner.role == "business"]
        if rule.required == "opted-in":
            required = opted_in
        else:
            required = rule.required and table.definition.provenance is not Provenance.READ
        if required and not values:
            close = get_close_matches(key, [str(name) for name in table.meta if name != key], n=1, cutoff=0.8)
            message = f'{ref} has no meta key "{key}", which datahub.meta_keys requires.'
            remedy = f'Is its key "{close[0]}" misspelt?' if close else "Give it a value."
            yield codes.META_KEY_MISSING(message, remedy, table=ref, at=at)
        allowed = [as_text(value) for value in rule.allowed or ()]
        for value in values:
            if allowed and value not in allowed:
                message = f'{ref}: meta key "{key}" is "{value}", which is not allowed.'
                remedy = did_you_mean(value, allowed) or f"Use one of: {', '.join(allowed)}."
                yield codes.META_VALUE_NOT_ALLOWED(message, remedy, table=ref, at=at, key=key)
