"""How many numbers the `sensors` detector and its training hold.

python -m benchmarks.constants [CHECKOUT]
"""

import ast
import sys
from pathlib import Path

FOLDERS = "edge_runtime/askance/core/sensors", "trainer/askance_trainer/recipes/sensors"


def count(folder: Path) -> int:
    """Every literal number but the whole ones from 0 to 2, which are mostly axes and indices."""
    nodes = (node for file in folder.glob("*.py") for node in ast.walk(ast.parse(file.read_text())))
    numbers = (node.value for node in nodes if isinstance(node, ast.Constant))
    return sum(type(n) is float or (type(n) is int and n > 2) for n in numbers)


if __name__ == "__main__":
    checkout = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]
    for folder in FOLDERS:
        print(folder, count(checkout / folder))
