"""Mutates what Shoal reads, and uses whatever it accepts: `python -m tests.fuzz CASES [SEED [TARGET...]]`.

A target prepares in a folder of its own, and returns a function that runs one case. That must end in a clear refusal,
or in sound answers. It prints how many did each, and each fault once. Kernels check their bounds too under
`NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=ANOTHER_FOLDER`.
"""

import faulthandler
import random
import re
import sys
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import structlog

from shoal.errors import ShoalError
from shoal.records.events import RefusedError
from tests.fuzz import files, inputs, stored
from tests.fuzz.memory import peak_bytes

TARGETS = stored.TARGETS | inputs.TARGETS | files.TARGETS
MEMORY_BYTES = 1 << 30
SECONDS_A_CASE = 200
"""A first case may have to compile."""


def fuzz(name, cases, seed, folder):
    run, outcomes, seen = TARGETS[name](folder), Counter(), set()
    for case in range(cases):
        faulthandler.dump_traceback_later(SECONDS_A_CASE, exit=True)
        try:
            run(random.Random(f"{name} {seed} {case}"))
            outcomes["sound"] += 1
        except (RefusedError, ShoalError):
            outcomes["refused"] += 1
        except Exception as error:
            outcomes["faults"] += 1
            if (message := re.sub(r"\d+", "", repr(error))) not in seen:
                seen.add(message)
                error.add_note(f"{name}, seed {seed}, case {case}")
                traceback.print_exception(error, limit=-4)
    return outcomes


def main(cases, seed=0, *names):
    faults = 0
    for name in names or TARGETS:
        with TemporaryDirectory() as folder:
            outcomes = fuzz(name, int(cases), seed, Path(folder))
        print(name, *(outcomes[each] for each in ("sound", "refused", "faults")), flush=True)
        faults += outcomes["faults"]
        assert peak_bytes() < MEMORY_BYTES, f"{name} took {peak_bytes():,} bytes"
    return bool(faults)


if __name__ == "__main__":
    faulthandler.enable()
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    sys.exit(main(*sys.argv[1:]))
