"""Completion for bash and zsh."""

import re
import shlex
from pathlib import Path
from typing import List

from commands import Command, Option, Product

HERE = Path(__file__).resolve().parent


def value_kind(option: Option) -> str:
    """What follows a flag: "switch", "file", "directory", or "words" and the ones to offer."""
    kinds = {"": "switch", "FILE": "file", "PATH": "file", "DIR": "directory"}
    choices = [word for word in option.value.split("|") if word.islower()]
    return kinds.get(option.value, " ".join(["words", *choices]))


def operand_kind(command: Command) -> str:
    """What follows the flags. After a "command" or a "script", no flag is berth's."""
    kinds = {"COMMAND": "command", "SCRIPT": "script", "SPEC": "file", "DIR": "directory"}
    return next((kind for word, kind in kinds.items() if word in command.usage), "none")


def bash(product: Product) -> str:
    cases = ""
    for command in [*product.commands, product.daemon]:
        flags = " ".join(
            f"[{flag}]={shlex.quote(value_kind(option))}"
            for option in command.options
            for flag in option.flags()
        )
        cases += f"  {command.name}) operand={operand_kind(command)} flags=({flags}) ;;\n"
    names = " ".join(command.name for command in product.commands)
    text = (HERE / "berth.bash").read_text("utf-8")
    return text.replace("  # @FLAGS@\n", cases).replace("@COMMANDS@", names)


def zsh_specs(command: Command) -> List[str]:
    actions = {"file": "_files", "directory": "_files -/"}
    specs = []
    for option in command.options:
        kind, *choices = value_kind(option).split()
        about = re.sub(r"([][:\\])", r"\\\1", option.help)
        action = actions.get(kind, f"({' '.join(choices)})" if choices else " ")
        name = option.value.replace(":", r"\:")
        for flag in option.flags():
            joint = "=" if flag.startswith("--") else "+"
            # A later flag replaces an earlier one, or adds to it, so each may be given again.
            specs.append(
                f"*{flag}[{about}]"
                if kind == "switch"
                else f"*{flag}{joint}[{about}]:{name}:{action}"
            )
    operands = {
        "command": ["(-)1:command:{_command_names -e; _files -g '*.py'}", "(-)*::argument:_normal"],
        "script": ["(-)*:file:_files"],
        "file": ["1:file:_files"],
        "directory": ["1:directory:_files -/"],
    }
    return specs + operands.get(operand_kind(command), [])


def zsh(product: Product) -> str:
    cases = ""
    for command in [*product.commands, product.daemon]:
        specs = " \\\n      ".join(map(shlex.quote, zsh_specs(command)))
        cases += f"  {command.name})\n    _arguments -S -M m:_=- : \\\n      {specs}\n    ;;\n"
    names = "".join(
        f"    {shlex.quote(f'{command.name}:{command.summary}')}\n" for command in product.commands
    )
    text = (HERE / "berth.zsh").read_text("utf-8")
    return text.replace("  # @FLAGS@\n", cases).replace("    # @COMMANDS@\n", names)
