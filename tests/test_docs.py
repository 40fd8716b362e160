"""The manual's examples are run. A block is exempt only if it says that it needs a cloud, or names its own test."""

import inspect
import re
import shlex
from pathlib import Path

import pytest
import typer

from governance import api
from governance.cli import app
from governance.sandbox.library import copy_repository, library_service
from governance.workflow.project import load_config
from support import reference
from support.paths import DOCS, REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (?P<mark>[^\n]*?) -->\n *)?```(?P<language>\w*)\n(?P<text>.*?)```", re.DOTALL)
# The demo project has readable columns and a leak, so these find something. Every other command exits with 0.
EXIT_WITH_1 = {
    "audit --check hidden-fields --check keys --max-bytes-billed 20GB",
    "inventory --out inventory.html",
    "plan",
    "plan --format html",
    "plan --out plan.json",
    "plan --suggest",
    "scan acme",
    "scan acme --baseline pii-baseline.json",
    "scan acme --baseline pii-baseline.json --update-baseline",
    "scan acme --exclude 'dataform_dev_*' --exclude '*.tmp_*'",
    "scan acme --format html",
    "scan acme --sample --max-bytes-billed 1000000000",
    "scan acme --suggest",
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language, mark=None):
    found = BLOCK.finditer(page.read_text("utf-8"))
    return [block["text"] for block in found if (block["language"], block["mark"]) == (language, mark)]


def commands(texts):
    lines = "".join(texts).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("governance ")]


@pytest.fixture
def library(tmp_path, monkeypatch, set_variables, run):
    copy_repository(tmp_path / "library")
    monkeypatch.chdir(tmp_path / "library")
    with library_service() as stand_ins:
        set_variables(stand_ins.env)
        yield


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")], ids=lambda page: page.name)
def test_config_examples_are_valid(page, write):
    for text in blocks(page, "yaml"):
        assert load_config(write("governance.yaml", text)).model_fields_set


@pytest.mark.parametrize("page", [page for page in PAGES if commands(blocks(page, "sh"))], ids=lambda page: page.name)
def test_commands_run_on_the_demo_project(page, library, run):
    for words in commands(blocks(page, "sh")):
        arguments = words[: words.index(">")] if ">" in words else words
        result = run(*arguments)
        command = shlex.join(arguments)
        expected = 1 if command in EXIT_WITH_1 else 0
        assert result.status == expected, f"governance {command}\n{result.stdout}{result.stderr}"
        if ">" in words:
            Path(words[-1]).write_text(result.stdout, "utf-8")


def test_the_rollback_example(library, run):
    journal = run("sync", "--format", "json").json["journal"]
    examples = commands(blocks(DOCS / "undo.md", "sh", "tested-in: tests/test_docs.py"))
    assert [run(*(word.replace("JOURNAL", journal) for word in words)).status for words in examples] == [1, 0]


def test_the_python_example(library, capsys):
    [example] = blocks(DOCS / "python.md", "python", "tested-in: tests/test_docs.py")
    exec(example, {})
    assert "acme.dataform.members_latest_lending policy tag email" in capsys.readouterr().out


def test_each_option_is_a_keyword_of_the_commands_function():
    group = typer.main.get_command(app)
    for name in filter(str.islower, api.__all__):
        options = {each.name for each in group.get_command(None, name).params} - {"output", "verbose", "debug"}
        assert set(inspect.signature(getattr(api, name)).parameters) == options


def test_the_readmes_first_steps(library, run):
    Path("governance.yaml").unlink()
    init, *steps = commands(blocks(PAGES[0], "sh", "tested-in: tests/test_docs.py"))
    assert "declare one under `taxonomies`" in run(*init).stdout
    config = Path("governance.yaml")
    offered = re.compile(r"^# (policy_tags|taxonomies):\n(#  .*\n)+", re.MULTILINE)
    config.write_text(offered.sub(lambda section: re.sub("(?m)^# ", "", section[0]), config.read_text("utf-8")))
    assert [run(*words).status for words in steps] == [0, 0, 1, 0]


@each_page
def test_each_block_is_output_or_is_run_or_says_why_not(page):
    for block in BLOCK.finditer(page.read_text("utf-8")):
        mark = block["mark"] or ""
        if mark.startswith("tested-in: "):
            assert page.name in (REPOSITORY / mark.removeprefix("tested-in: ")).read_text("utf-8"), block["text"]
        elif block["language"] == "sh" and mark != "needs-cloud":
            assert commands([block["text"]]) or block["text"].startswith(("make ", "pip ")), block["text"]
        else:
            assert mark == "needs-cloud" or block["language"] in ("text", "yaml"), block["text"]


@pytest.mark.parametrize(
    "page", [*PAGES, REPOSITORY / "CHANGELOG.md", REPOSITORY / "CONTRIBUTING.md"], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_readmes_plan_is_real_output(library, run):
    [shown] = blocks(PAGES[0], "text")
    command, *lines = shown.splitlines()
    assert run(*shlex.split(command)[2:]).stdout.splitlines() == lines


@pytest.mark.parametrize("name", reference.PAGES)
def test_the_reference_is_current(name):
    assert (DOCS / name).read_text("utf-8") == reference.PAGES[name](), "run `make docs`"


def test_the_manual_stays_short():
    assert sum(len(page.read_text("utf-8").split()) for page in PAGES) <= 30_000
