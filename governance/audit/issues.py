"""The kinds of inconsistency among events, most serious first."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from governance.audit.names import leaf, odd_casings, similar, suggested_types
from governance.audit.probe import percent
from governance.audit.screening import WITHHELD
from governance.audit.series import stands_out
from governance.audit.signatures import Variant
from governance.codes import audit as codes
from governance.config.audit import ConsistencySettings
from governance.findings import Code, Finding, count


class Tally:
    """Counts of events, cut in each way that an issue needs."""

    def __init__(self, variants: Iterable[Variant], settings: ConsistencySettings) -> None:
        self.settings = settings
        self.by_event: Counter[str] = Counter()
        self.by_platform: Counter[str] = Counter()
        self.by_property: Counter[str] = Counter()
        self.platforms: dict[str, Counter[str]] = defaultdict(Counter)
        """By event."""
        self.releases: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        """By platform and version, the count of each event."""
        self.types: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        """By event and property."""
        self.carried: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        """By event and property, the count on each platform."""
        self.events_with: dict[str, set[str]] = defaultdict(set)
        for event, platform, version, properties, number in sorted(variants, key=lambda each: each[:3]):
            self.by_event[event] += number
            self.by_platform[platform] += number
            self.platforms[event][platform] += number
            self.releases[platform][version][event] += number
            for name, kind in properties.items():
                self.by_property[name] += number
                self.types[event, name][kind] += number
                self.carried[event, name][platform] += number
                self.events_with[name].add(event)

    def matters(self, part: int, whole: int) -> bool:
        return part > 0 and 100 * part >= self.settings.min_percent * whole


def find_issues(variants: list[Variant], settings: ConsistencySettings) -> Iterator[Finding]:
    named = [
        each._replace(properties={name: kind for name, kind in each.properties.items() if WITHHELD not in name})
        for each in variants
        if WITHHELD not in (each.event, each.platform)
    ]
    tally = Tally(named, settings)
    for priority, kind in enumerate(_KINDS, start=1):
        for finding in kind(tally):
            yield replace(finding, details={"priority": priority, **finding.details})


def _issue(
    code: Code, claim: str, shares: Mapping[str, tuple[int, int]], event: str | None = None, name: str | None = None
) -> Finding:
    """Every issue comes with its percentages, each given as a part and a whole."""
    details: dict[str, Any] = {"event": event} if event else {}
    figures = ", ".join(f"{label} {percent(*share)}" for label, share in shares.items())
    return code(
        f"{claim}: {figures}.",
        _REMEDIES.get(code),
        column=name or event,
        percentages={label: round(100 * part / whole, 4) for label, (part, whole) in shares.items()},
        **details,
    )


def _as_shares(counts: Mapping[str, int]) -> dict[str, tuple[int, int]]:
    return {label: (number, sum(counts.values())) for label, number in Counter(counts).most_common()}


def _mixed_types(tally: Tally) -> Iterator[Finding]:
    for (event, name), types in tally.types.items():
        if tally.matters(types.total() - max(types.values()), types.total()):
            yield _issue(codes.TYPE_MIXED, f'{name} has mixed types in "{event}"', _as_shares(types), event, name)


def _property_casing(tally: Tally) -> Iterator[Finding]:
    leaves = {leaf(name) for name in tally.by_property}
    usual, odd = odd_casings(leaves)
    shares = {f"names in {usual}": (len(leaves) - len(odd), len(leaves))}
    for name in tally.by_property:
        if leaf(name) in odd:
            yield _issue(codes.PROPERTY_CASING, f"{name} is cased unlike the other properties", shares, name=name)


def _platforms_lacking(tally: Tally, event: str, name: str) -> list[str]:
    """Those that sent enough of the event for the property's absence to be no accident."""
    sent, carried = tally.platforms[event], tally.carried[event, name]
    rate = carried.total() / sum(sent[platform] for platform in carried)
    return [each for each in sent if each and each not in carried and sent[each] * rate >= tally.settings.min_events]


def _sometimes_missing(tally: Tally) -> Iterator[Finding]:
    for (event, name), carried in tally.carried.items():
        sent_without = sum(tally.platforms[event][each] for each in _platforms_lacking(tally, event, name))
        total = tally.by_event[event] - sent_without
        missing = total - carried.total()
        if tally.matters(missing, total):
            shares = _as_shares({"present": carried.total(), "missing": missing})
            yield _issue(codes.SOMETIMES_MISSING, f'{name} is sometimes missing from "{event}"', shares, event, name)


def _event_missing(tally: Tally) -> Iterator[Finding]:
    for event, sent in tally.platforms.items():
        share = sent.total() / sum(tally.by_platform[platform] for platform in sent)
        for platform, total in tally.by_platform.items():
            expected = min(share * total, sent.total())
            if platform and platform not in sent and any(sent) and expected >= tally.settings.min_events:
                shares = {each: (sent[each], tally.by_platform[each]) for each in (*filter(None, sent), platform)}
                claim = f'"{event}" never came from {platform}. Its share of each platform'
                yield _issue(codes.EVENT_MISSING, claim, shares, event)


def _property_missing(tally: Tally) -> Iterator[Finding]:
    for (event, name), carried in tally.carried.items():
        lacking = _platforms_lacking(tally, event, name)
        if lacking:
            shares = {each or "no platform": (carried[each], sent) for each, sent in tally.platforms[event].items()}
            claim = f'"{event}" never has {name} on {" or ".join(lacking)}. How often it is there'
            yield _issue(codes.PROPERTY_MISSING, claim, shares, event, name)


def _differ(tally: Tally, one: tuple[int, int], other: tuple[int, int], ratio: float) -> bool:
    """Two shares, compared as counts in the smaller of the two samples, which is what limits certainty."""
    size = min(one[1], other[1])
    less, more = sorted(part * size / whole for part, whole in (one, other))
    return stands_out(more, less, ratio, tally.settings.min_events)


def _version_order(version: str) -> tuple[list[int], bool, str]:
    """1.10 is after 1.9, and 2.0 is after 2.0-beta."""
    release, _, pre_release = version.partition("-")
    return [int(number) for number in re.findall("[0-9]+", release)], not pre_release, pre_release


def _version_change(tally: Tally) -> Iterator[Finding]:
    for platform, versions in tally.releases.items():
        used = [each for each, events in versions.items() if events.total() >= tally.settings.min_events]
        newest = sorted(set(used) - {"", WITHHELD}, key=_version_order)[-2:]
        if len(newest) < 2:
            continue
        where = f" on {platform}" if platform else ""
        for event in tally.by_event:
            shares = {each: (versions[each][event], versions[each].total()) for each in newest}
            if _differ(tally, shares[newest[0]], shares[newest[1]], tally.settings.version_ratio):
                claim = f'The share of "{event}" changed between versions{where}'
                yield _issue(codes.VERSION_CHANGE, claim, shares, event)


def _platform_gap(tally: Tally) -> Iterator[Finding]:
    for event, sent in tally.platforms.items():
        shares = {platform: (number, tally.by_platform[platform]) for platform, number in sent.items() if platform}
        ratio = tally.settings.platform_ratio
        if any(_differ(tally, one, other, ratio) for one in shares.values() for other in shares.values()):
            yield _issue(codes.PLATFORM_GAP, f'The share of "{event}" differs between platforms', shares, event)


def _event_casing(tally: Tally) -> Iterator[Finding]:
    usual, odd = odd_casings(tally.by_event.keys() - {"(no name)"})
    shares = {f"names in {usual}": (len(tally.by_event) - len(odd), len(tally.by_event))}
    for event in odd:
        yield _issue(codes.EVENT_CASING, f'"{event}" is cased unlike the other events', shares, event)


def _types_across_events(tally: Tally) -> Iterator[Finding]:
    for name, events in tally.events_with.items():
        by_type: dict[str, list[str]] = defaultdict(list)
        for event in sorted(events):
            commonest, _ = tally.types[event, name].most_common(1)[0]
            by_type[commonest].append(event)
        if len(by_type) > 1:
            counts = {
                f"{kind} in {_some(each)}": sum(tally.types[event, name].total() for event in each)
                for kind, each in by_type.items()
            }
            yield _issue(codes.TYPE_DIFFERS, f"{name} has different types across events", _as_shares(counts), name=name)


def _some(events: list[str]) -> str:
    return f'"{events[0]}"' if len(events) == 1 else f'"{events[0]}" and {count(len(events) - 1, "other")}'


def _similar_events(tally: Tally) -> Iterator[Finding]:
    for pair in similar(tally.by_event):
        shares = _as_shares({f'"{event}"': tally.by_event[event] for event in pair})
        rarer = min(pair, key=lambda event: tally.by_event[event])
        yield _issue(codes.SIMILAR_EVENTS, "Two events have nearly one name", shares, rarer)


def _similar_properties(tally: Tally) -> Iterator[Finding]:
    pairs = [(sorted(tally.events_with[a] & tally.events_with[b]), (a, b)) for a, b in similar(tally.by_property)]
    for together, pair in sorted(pairs, key=lambda each: not each[0]):
        where = _some(together) if together else "different events"
        shares = _as_shares({name: tally.by_property[name] for name in pair})
        rarer = min(pair, key=lambda name: tally.by_property[name])
        yield _issue(codes.SIMILAR_PROPERTIES, f"Two properties have nearly one name, in {where}", shares, name=rarer)


def _incomplete_groups(tally: Tally) -> Iterator[Finding]:
    """Events that have the properties that nearly always come with another, and lack that one."""
    # A property that every event has says nothing of which belong together.
    partial = {name: events for name, events in tally.events_with.items() if 3 <= len(events) < len(tally.by_event)}
    by_event: dict[str, set[str]] = defaultdict(set)
    for name, events in partial.items():
        for event in events:
            by_event[event].add(name)
    for name, events in partial.items():
        companions = set.intersection(*(by_event[event] for event in events)) - {name}
        group = sorted(each for each in companions if len(events) >= 0.75 * len(partial[each]))
        with_group = set.intersection(*(partial[each] for each in group)) if len(group) >= 2 else events
        for event in sorted(with_group - events):
            claim = f'"{event}" has {", ".join(group)} but not {name}'
            yield _issue(
                codes.GROUP_INCOMPLETE, claim, {"such events with it": (len(events), len(with_group))}, event, name
            )


def _unexpected_types(tally: Tally) -> Iterator[Finding]:
    for name, events in tally.events_with.items():
        types = sum((tally.types[event, name] for event in sorted(events)), Counter[str]())
        suggested = suggested_types(name)
        if suggested and types.most_common(1)[0][0] not in suggested:
            yield _issue(codes.TYPE_UNEXPECTED, f"{name} sounds like a {suggested[0]}", _as_shares(types), name=name)


_KINDS = (
    _mixed_types,
    _property_casing,
    _sometimes_missing,
    _event_missing,
    _property_missing,
    _version_change,
    _platform_gap,
    _event_casing,
    _types_across_events,
    _similar_events,
    _similar_properties,
    _incomplete_groups,
    _unexpected_types,
)
_REMEDIES = {
    **dict.fromkeys((codes.TYPE_MIXED, codes.TYPE_DIFFERS), "Send it with one type."),
    **dict.fromkeys((codes.PROPERTY_CASING, codes.EVENT_CASING), "Rename it in the sender."),
    **dict.fromkeys((codes.SIMILAR_EVENTS, codes.SIMILAR_PROPERTIES), "If they mean the same, keep one name."),
    **dict.fromkeys(
        (codes.SOMETIMES_MISSING, codes.EVENT_MISSING, codes.PROPERTY_MISSING, codes.GROUP_INCOMPLETE),
        "Send it there too or, if this is meant, waive the finding.",
    ),
    **dict.fromkeys((codes.VERSION_CHANGE, codes.PLATFORM_GAP), "Compare when each of them sends the event."),
    codes.TYPE_UNEXPECTED: "Change its type or its name.",
}
