"""Reports for the tests of the output formats."""

from hypothesis import strategies

from governance.findings import Code, Severity
from governance.model import ColumnRef, ForeignKey, Location, TableRef
from governance.plan.changes import Aspect, Change
from governance.report.model import BarChart, LineChart, Report
from support.pipelines import TAG

MEMBERS = TableRef("acme", "marts", "members")
LOANS = TableRef("acme", "raw", "loans")

BROKEN = Code("broken", Severity.ERROR, "Something is broken.")
PERSONAL = Code("personal", Severity.WARNING, "A column looks personal.")
NOTED = Code("noted", Severity.INFO, "Something is worth knowing.")
UNREACHABLE = Code("unreachable", Severity.ERROR, "A service failed.", incomplete=True)

_SYNTAX = (
    *"<>&\"'`|\\*_~[](){}#@:;=+-!$.,/ \t\n\r\0",
    *("```", "</td>", "</details>", "<!--", "-->", "<img src=x onerror=alert(1)>", "</script>", "&amp;", "{{ 7*7 }}"),
    *("[a](http://example.org)", "www.example.org", "@team", "#12", "GH-12", ":smile:", "=1+1", "word", "é", "\u2028"),
)
awkward_text = strategies.lists(strategies.sampled_from(_SYNTAX), min_size=1, max_size=12).map("".join)


def ordinary():
    return Report(
        "plan",
        "1 hidden column is readable.",
        findings=(
            NOTED("Half of the columns have a description."),
            PERSONAL("It looks like an email.", table=MEMBERS, column="email", category="contact", confidence=0.95),
            PERSONAL("It looks like a name.", table=LOANS, column="borrower", category="name", confidence=0.6),
            BROKEN("The key points nowhere.", "Name its parent.", table=LOANS, at=Location("models/my loans.yml", 12)),
        ),
        changes=(
            Change(MEMBERS, Aspect.DESCRIPTION, None, "Members.", "One row for each member."),
            Change(MEMBERS, Aspect.PRIMARY_KEY, None, None, ("id", "branch")),
            Change(LOANS, Aspect.FOREIGN_KEY, "member", None, ForeignKey(("member",), MEMBERS, ("id",))),
            Change(LOANS, Aspect.POLICY_TAG, "note", TAG, None),
            Change(MEMBERS, Aspect.POLICY_TAG, "phone", None, TAG, "Personal data/Hidden", (ColumnRef(LOANS, "tel"),)),
        ),
        summary={"tables": 2, "hidden_columns": 1200},
        charts=(
            BarChart("By dataset", {"marts": {"protected": 3, "unprotected": 1}, "raw": {"unprotected": 2}}),
            LineChart("Loans a day", ("Mon", "Tue", "Wed"), (100, 20, 110), (100, 100, 100), (1,), "events"),
        ),
        waived=((PERSONAL("It looks like a town.", table=MEMBERS, column="town"), "Of the branch."),),
        needs_action=True,
    )


def saying(text):
    """A report with this text in every place that users' text can reach."""
    table = TableRef(text, text, text)
    finding = BROKEN(text, text, table=table, column=text, at=Location(text, 3), category=text)
    return Report(
        "plan",
        text,
        findings=(finding, NOTED(text, table=MEMBERS, category="other")),
        changes=(
            Change(table, Aspect.POLICY_TAG, text, None, TAG, text, (ColumnRef(table, text),)),
            Change(table, Aspect.DESCRIPTION, text, text, text),
        ),
        body=text,
        charts=(BarChart(text, {text: {text: 1}}), LineChart(text, (text,), (1,), (2,), (0,), text)),
        waived=((finding, text),),
    )


def many_findings(number):
    return tuple(
        PERSONAL(
            f"Column {index} looks like personal data.",
            "Hide it, or give the reason why it is not personal data.",
            table=TableRef("acme", f"dataset_{index % 40}", f"table_{index // 10}"),
            column=f"column_{index}",
            category=("contact", "name", "health", "birth")[index % 4],
            confidence=index % 100 / 100,
        )
        for index in range(number)
    )
