"""generate.py PROGRAMS OUTPUT: writes the man pages and the completion of berth and berthd."""

import shutil
import sys
from pathlib import Path

import completion
import man_pages
from commands import describe


def main() -> None:
    programs, output = map(Path, sys.argv[1:])
    product = describe(programs)
    files = {f"man/man{name[-1]}/{name}": text for name, text in man_pages.pages(product).items()}
    files["bash/berth"] = completion.bash(product)
    files["zsh/_berth"] = completion.zsh(product)
    shutil.rmtree(output, ignore_errors=True)
    for name, text in files.items():
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (output / name).write_text(text, "utf-8")
    # bash-completion loads a file by the name of the command.
    (output / "bash/berthd").symlink_to("berth")


if __name__ == "__main__":
    main()
