"""`make verdicts`. With setups' ids as arguments, it scores only those."""

import sys

import pytest

from tests.accuracy.scoring import cells
from tests.accuracy.setups import SETUPS

_TARGET_SHARE = 0.98


def main(ids):
    if unknown := set(ids) - {setup["id"] for setup in SETUPS}:
        sys.exit(f"no such setup: {', '.join(sorted(unknown))}")
    scored = []
    for setup in SETUPS:
        if ids and setup["id"] not in ids:
            continue
        own = list(cells(setup))
        print(f"{setup['id']}: {sum(cell.is_right for cell in own)} of {len(own)}", flush=True)
        for cell in own:
            if not cell.is_right:
                print(f"  R{cell.driver}, {cell.gpu}: the row says {cell.truth}, and the verdict is {cell.status}")
        scored += own
    right = sum(cell.is_right for cell in scored)
    false_failures = sum(cell.is_false_failure for cell in scored)
    missed_failures = sum(cell.is_missed_failure for cell in scored)
    print(
        f"{right} of {len(scored)} cells are right ({right / len(scored):.1%}), with {false_failures} false failures"
        f" and {missed_failures} failures that exit 0."
    )
    sys.exit(right < _TARGET_SHARE * len(scored) or false_failures > 0 or missed_failures > 0)


try:
    main(sys.argv[1:])
except pytest.skip.Exception as lack:
    sys.exit(f"this {lack}")
