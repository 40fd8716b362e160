"""The command for each fault of a tag or a declared taxonomy."""

from contextlib import suppress
from typing import NamedTuple

from governance.access import Taxonomy
from governance.bigquery.policy_tags import PolicyTags
from governance.codes import access as codes
from governance.codes.bigquery import TAG_WRONG_LOCATION
from governance.config import Config
from governance.config.taxonomies import TaxonomySettings
from governance.findings import Cause, Finding, InputError
from governance.report.checklist import then_run, with_command
from governance.resolve import remedies
from governance.resolve.tags import Unusable
from governance.tag_names import EXAMPLE_TAG, TagId, parse_tag, same_tag
from governance.workflow.doctor import commands, edits

_FOR_PIPELINE = "For PIPELINE, put the name of the service account that builds the tables."


class WantedTag(NamedTuple):
    name: str
    project: str
    region: str


def for_unusable(unusable: Unusable, tag: WantedTag, config: Config, service: PolicyTags) -> Finding:
    finding = unusable.code(f"A hidden column cannot be tagged, as {unusable.problem}.", at=unusable.setting)
    parsed = parse_tag(tag.name)
    if parsed and unusable.code is TAG_WRONG_LOCATION:
        return _for_other_region(finding, tag, parsed, config, service)
    if parsed:
        return _for_absent(finding, parsed, service)
    if unusable.code is TAG_WRONG_LOCATION:
        declared = config.taxonomies_named(tag.name)[0]
        edit = edits.in_taxonomy(declared.name, f"locations: {edits.value([*declared.locations, tag.region])}")
        return then_run(finding, unusable.remedy + edit, commands.governance("sync", config))
    if config.taxonomies_named(tag.name) and not config.keeps_taxonomies_of(tag.project):
        return _for_not_kept(finding, tag.project, config)
    return _for_title(finding, unusable, tag, config, service)


def _for_title(finding: Finding, unusable: Unusable, tag: WantedTag, config: Config, service: PolicyTags) -> Finding:
    """For a display name that fits no tag, or several."""
    again = commands.governance("doctor", config)
    remedy = unusable.remedy
    if unusable.closest:
        return then_run(finding, remedy + _renaming(tag.name, unusable.closest, config), again)
    live = service.in_location(tag.project, tag.region, tag.name)
    fitting = [each for each in live if same_tag(each.title, tag.name)]
    if fitting:
        choices = " or ".join(f"{each.name} ({each.title})" for each in fitting)
        return then_run(finding, f"{remedy} It is {choices}.{_renaming(tag.name, fitting[0].name, config)}", again)
    sentence, _, declaration = remedy.partition("\n")
    return then_run(finding, f"{sentence} {_FOR_PIPELINE}\n{declaration}", commands.governance("sync", config))


def _for_other_region(finding: Finding, tag: WantedTag, parsed: TagId, config: Config, service: PolicyTags) -> Finding:
    """A display name stands for a tag in each region."""
    live = service.describe(tag.name)
    title = live.title if live and live.title else EXAMPLE_TAG
    advice = f"Declare the taxonomy in {tag.region}, and name the tag by its display name. {_FOR_PIPELINE}"
    advice += _renaming(tag.name, title, config) + remedies.taxonomy(title, parsed.project, tag.region)
    return then_run(finding, advice, commands.governance("sync", config))


def _for_absent(finding: Finding, tag: TagId, service: PolicyTags) -> Finding:
    if service.taxonomy(tag.taxonomy_name):
        advice = "Correct the tag's name. The command lists the tags of its taxonomy."
        return with_command(finding, advice, commands.list_tags(tag))
    advice = "Nor does its taxonomy. Correct the name, from those that the command lists."
    return with_command(finding, advice, commands.list_taxonomies(tag.project, tag.location))


def _renaming(old: str, new: str, config: Config) -> str:
    if config.policy_tags.hidden == old:
        return edits.hidden_tag(new)
    return f' Write "{new}" wherever a rule or the pipeline has "{old}".'


def for_taxonomy(finding: Finding, declared: TaxonomySettings, live: Taxonomy, config: Config) -> Finding:
    if finding.code is codes.TAG_PARENT_DIFFERS:
        return _for_misplaced(finding, declared, live, config)
    if finding.code is codes.TAXONOMY_NOT_KEPT:
        return _for_not_kept(finding, live.place.project, config)
    if finding.cause is not Cause.UNDECLARED_TAG:
        return finding
    readers = sorted({member for tag in declared.tags.values() for member in tag.readers})
    edit = edits.in_taxonomy(declared.name, "tags:", f"  {edits.value(finding.about)}:")
    edit += remedies.block(f"        readers: {edits.value(readers)}")
    advice = f"{finding.remedy} These are the readers of the others: keep those who may read this one."
    return then_run(finding, advice + edit, commands.governance("sync", config))


def _for_misplaced(finding: Finding, declared: TaxonomySettings, live: Taxonomy, config: Config) -> Finding:
    for title in declared.tags:
        tag = live.tag(title)
        if tag is None or tag.title != finding.about:
            continue
        parent_title = declared.parent(title)
        parent = live.tag(parent_title) if parent_title else None
        if parent_title and not parent:
            advice = f'A sync makes "{parent_title}". After that, doctor gives the command that moves the tag.'
            return with_command(finding, advice, commands.governance("sync", config))
        advice = "Moving a tag changes who can read it. If the config is right, the command moves it."
        command = commands.move_tag(tag.name, live.place.project, parent.name if parent else "")
        return with_command(finding, advice, command)
    return finding


def _for_not_kept(finding: Finding, project: str, config: Config) -> Finding:
    for name in config.declared_environments:
        with suppress(InputError):  # Another environment's variables may not be set here.
            other = config.in_environment(name)
            if other.keeps_taxonomies_of(project):
                return with_command(finding, "Sync the environment that keeps it.", commands.governance("sync", other))
    advice = "No environment is seen to keep it. For this one to, move `taxonomies` into its own section."
    return then_run(finding, advice, commands.governance("sync", config))
