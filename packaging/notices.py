#!/usr/bin/env python3
"""Prints the licence notices of the packages that some files belong to."""

import argparse
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Dict, List

Notices = Dict[str, List[Path]]  # The files of the notice, by the name of a package.

HEAD = """\
This package holds code of the libraries below, linked into its programs or beside them. Their
notices follow, as their own packages give them. They do not cover berth's own code.
"""


def from_dpkg(file: Path) -> Notices:
    if not shutil.which("dpkg-query"):
        return {}
    # dpkg may know a file of /usr/lib by its old name in /lib.
    for name in (str(file), re.sub("^/usr/", "/", str(file))):
        owner = subprocess.run(["dpkg-query", "-S", name], capture_output=True, text=True).stdout
        if owner:
            package = owner.partition(": ")[0]
            form = "${source:Package} ${source:Version}"
            source = subprocess.check_output(["dpkg-query", "-W", "-f", form, package], text=True)
            folder = Path("/usr/share/doc", package.partition(":")[0])
            return {f"{source}, from Debian's source package": [folder / "copyright"]}
    return {}


def from_conda(file: Path) -> Notices:
    for prefix in file.parents:
        for record in prefix.glob("conda-meta/*.json"):
            package = json.loads(record.read_text())
            if str(file.relative_to(prefix)) in package["files"]:
                folder = Path(package["extracted_package_dir"], "info/licenses")
                texts = sorted(path for path in folder.rglob("*") if path.is_file())
                return {f"{package['name']} {package['version']}": texts} if texts else {}
    return {}


def from_prefix(file: Path) -> Notices:
    """For a library in PREFIX/lib that was built by hand, with others that it may contain."""
    return {path.name: [path] for path in file.parent.parent.glob("share/licenses/*")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--with-common-licenses",
        action="store_true",
        help="add the texts in Debian's /usr/share/common-licenses that the notices refer to",
    )
    parser.add_argument("files", nargs="+", type=Path)
    arguments = parser.parse_args()

    notices: Notices = {}
    for file in (path.resolve() for path in arguments.files):
        found = from_dpkg(file) or from_conda(file) or from_prefix(file)
        if not found or not all(path.is_file() for paths in found.values() for path in paths):
            sys.exit(
                f"notices.py: the licence of {file} is not to be found. Take the library from "
                f"Debian or conda, or put its licence in {file.parent.parent}/share/licenses."
            )
        notices.update(found)

    def section(title: str, paths: List[Path]) -> str:
        texts = "\n".join(path.read_text("utf-8", "replace") for path in paths)
        return f"\n{'=' * 79}\n{title}\n{'=' * 79}\n\n{texts}"

    text = HEAD + "".join(section(*notice) for notice in sorted(notices.items()))
    if arguments.with_common_licenses:
        for name in sorted(set(re.findall(r"/usr/share/common-licenses/[\w.-]*\w", text))):
            text += section(name, [Path(name)])
    sys.stdout.buffer.write(text.encode())


if __name__ == "__main__":
    main()
