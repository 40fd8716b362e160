import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "sandbox.md"


def test_the_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.S)
    names = {}
    exec(example, names)
    assert [call.method for call in names["sandbox"].calls] == ["tables.get", "jobs.query", "jobs.query"]
