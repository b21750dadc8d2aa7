import ast
import collections
from pathlib import Path

TOP = Path(__file__).parents[1]
NAMED_BY_ANSIBLE = {"ActionModule"}


def test_no_two_public_classes_share_a_name():
    homes = collections.defaultdict(list)
    for path in (*TOP.glob("exporter/cudafloor/**/*.py"), *TOP.glob("ansible/plugins/**/*.py")):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.ClassDef) and not node.name.startswith("_"):
                homes[node.name].append(str(path.relative_to(TOP)))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1 and name not in NAMED_BY_ANSIBLE} == {}
