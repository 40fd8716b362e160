"""Masks that would do harm where the config puts them."""

from collections.abc import Collection, Iterator

from governance.access import MASKED_TYPES
from governance.codes import access as codes
from governance.config import Config
from governance.findings import Finding, Severity, first_few
from governance.resolve.resolution import Resolution
from governance.tag_names import tag_identity


def check_mask_types(resolution: Resolution, config: Config) -> Iterator[Finding]:
    """A masked reader's query fails on such a column."""
    masks = {
        tag_identity(f"{taxonomy.name}/{title}"): [taxonomy.tags[each].mask for each in taxonomy.upwards(title)]
        for taxonomy in config.taxonomies
        for title in taxonomy.tags
    }
    if not masks:
        return
    for table in resolution.in_bigquery:
        known = resolution.live.get(table.ref) or table
        if not known.kind.holds_tags:
            continue
        for leaf in known.leaves:
            decision = table.decision(leaf.key)
            if not (decision.tag and leaf.type):
                continue
            title = resolution.tag_title(decision.tag) or decision.tag
            for mask in filter(None, masks.get(tag_identity(title), ())):
                types = MASKED_TYPES.get(mask.rule)
                if types is None or leaf.type in types:
                    continue
                yield codes.MASK_UNFIT(
                    f'{table.ref}.{leaf.path} is {leaf.type}, and the mask {mask.rule} of "{title}" takes only '
                    f"{' or '.join(types)}.",
                    "Use always_null or default_masking_value, or give the column a tag with another mask.",
                    table=table.ref,
                    column=leaf.path,
                    at=decision.declared_at or table.declared_at,
                )


def check_masked_accounts(config: Config, builders: Collection[str] = ()) -> Iterator[Finding]:
    """Such an account's queries succeed, so a pipeline would store masked values and show no error.

    `builders` are the accounts that are seen to build the pipeline's tables.
    """
    for index, taxonomy in enumerate(config.taxonomies):
        masked: dict[str, list[str]] = {}
        for title in taxonomy.tags:
            # BigQuery stops at the nearest tag that grants an account anything.
            granted: set[str] = set()
            for tag in (taxonomy.tags[each] for each in taxonomy.upwards(title)):
                granted.update(tag.readers)
                for member in tag.mask.readers if tag.mask else ():
                    if member not in granted:
                        masked.setdefault(member, []).append(f'"{taxonomy.name}/{title}"')
                        granted.add(member)
        for member, titles in masked.items():
            kind, _, account = member.partition(":")
            is_builder = account in builders
            if is_builder or kind == "serviceAccount":
                harm = "It builds the pipeline's tables, so it" if is_builder else "If it builds tables, it"
                yield codes.MASKED_PIPELINE(
                    f"{member} sees only masked values of {first_few(titles, 3)}. {harm} stores those, with no error.",
                    "List a pipeline's account among the tag's own readers. Waive this for one that only reads.",
                    at=config.where("taxonomies", index, "tags"),
                    severity=Severity.ERROR if is_builder else None,
                )
