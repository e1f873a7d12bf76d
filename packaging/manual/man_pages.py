"""The man pages. A command's is all made from its help; the others have a template here."""

import itertools
import os
import re
import time
from pathlib import Path
from typing import Dict, Iterable

from commands import Command, Option, Product

HERE = Path(__file__).resolve().parent
CONFIGS = HERE.parents[1] / "configs"


def escape(text: str) -> str:
    """Text that roff prints as it is, so that it can be copied into a shell."""
    for plain, escaped in (("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga")):
        text = text.replace(plain, escaped)
    return re.sub(r"^\.", r"\\&.", text, flags=re.MULTILINE)


def bold(text: str) -> str:
    return rf"\fB{escape(text)}\fR"


def item(tag: str, text: str) -> str:
    return f".TP\n{tag}\n{escape(text)}.\n"


def value_of(option: Option) -> str:
    return rf" \fI{escape(option.value)}\fR" if option.value else ""


def option_list(options: Iterable[Option]) -> str:
    text = ""
    for heading, group in itertools.groupby(options, lambda option: option.heading):
        text += f".SS {heading}\n"
        for option in group:
            text += item(", ".join(map(bold, option.flags())) + value_of(option), option.help)
    return text


def key_list(product: Product) -> str:
    (run,) = (command for command in product.commands if command.name == "run")
    return "".join(
        item(
            bold(option.name + ":") + (value_of(option) or r" \fIon|off\fR"),
            f"{option.help}. The variable is {option.variable}",
        )
        for option in run.options
        if option.variable
    )


def command_body(command: Command, words: str) -> str:
    summary = command.summary[0].lower() + command.summary[1:]
    return (
        f".SH NAME\n{escape(words.replace(' ', '-'))} \\- {escape(summary)}\n"
        f".SH SYNOPSIS\n{bold(words)} {escape(command.usage)}\n"
        f".SH DESCRIPTION\n{escape(command.about)}\n"
        f".SH OPTIONS\n{option_list(command.options)}"
    )


def pages(product: Product) -> Dict[str, str]:
    """The text of each page, by a name such as berth-run.1."""

    def example(name: str) -> str:
        return f".EX\n{escape((CONFIGS / name).read_text('utf-8'))}.EE\n"

    parts = {
        "@COMMANDS@\n": "".join(
            item(bold(f"berth-{command.name}") + "(1)", command.summary)
            for command in product.commands
        ),
        "@DAEMON@\n": command_body(product.daemon, "berthd"),
        "@KEYS@\n": key_list(product),
        "@EXAMPLE berth.yaml@\n": example("berth.yaml"),
        "@EXAMPLE berthd.yaml@\n": example("berthd.yaml"),
    }
    bodies = {
        f"berth-{command.name}.1": command_body(command, f"berth {command.name}")
        + ".SH SEE ALSO\n.BR berth (1),\n.BR berth.yaml (5)\n"
        for command in product.commands
    }
    for template in HERE.glob("*.[1-8].in"):
        text = template.read_text("utf-8")
        bodies[template.stem] = re.sub(r"@.+@\n", lambda match: parts[match.group()], text)
    date = time.strftime("%F", time.gmtime(int(os.environ.get("SOURCE_DATE_EPOCH", time.time()))))
    return {
        name: f'.TH "{escape(name[:-2].upper())}" {name[-1]} {date} "berth {product.version}"\n'
        f".nh\n.ad l\n{body}"
        for name, body in bodies.items()
    }
