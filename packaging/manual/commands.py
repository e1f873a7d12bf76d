"""What berth and berthd say of their commands and options."""

import json
import re
import subprocess
from pathlib import Path
from typing import List, NamedTuple


class Option(NamedTuple):
    name: str
    aliases: List[str]
    value: str  # Empty for a switch.
    heading: str
    variable: str  # Empty unless it is also a key of the config.
    help: str

    def flags(self) -> List[str]:
        """Its spellings, with the short ones first."""
        names = sorted([self.name, *self.aliases], key=lambda name: len(name) > 1)
        return [("-" if len(name) == 1 else "--") + name for name in names]


class Command(NamedTuple):
    name: str  # "run", or "berthd".
    summary: str
    usage: str
    about: str
    options: List[Option]


class Product(NamedTuple):
    version: str
    commands: List[Command]
    daemon: Command


def describe(folder: Path) -> Product:
    def ask(program: str, *arguments: str) -> str:
        return subprocess.check_output([str(folder / program), *arguments]).decode()

    def command(name: str, summary: str, *words: str) -> Command:
        data = json.loads(ask(*words, "--help=json"))
        options = [Option(**option) for option in data["options"]]
        return Command(name, summary, data["usage"], data["about"], options)

    listed = re.findall(r"^  (\S+) +(.+)$", ask("berth", "--help"), re.MULTILINE)
    return Product(
        ask("berth", "--version").split()[-1],
        [command(name, summary, "berth", name) for name, summary in listed],
        command("berthd", "Lease a node's GPUs, and their cores, to jobs", "berthd"),
    )
