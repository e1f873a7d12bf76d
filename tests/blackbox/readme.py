"""The commands of README.md."""

import re

from support import ROOT

TEXT = (ROOT / "README.md").read_text()
BLOCKS = re.findall(r"^```sh\n(.*?)^```", TEXT, re.MULTILINE | re.DOTALL)
# Cells of a table that are all code.
USES = re.findall(r"\| `([^`]+)` \|$", TEXT, re.MULTILINE)


def block(word):
    (found,) = (each for each in BLOCKS if word in each)
    return found
