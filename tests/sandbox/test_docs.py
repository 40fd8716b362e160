import re

from support.paths import DOCS

PAGE = DOCS / "sandbox.md"


def test_the_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    names = {}
    exec(example, names)
    assert [call.method for call in names["sandbox"].calls] == ["tables.get", "jobs.query", "jobs.query"]
