"""The time of a plan, on machines far larger than today's."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

from measure import BUILD, medians, note


def write_machine(path: Path, sockets: int) -> None:
    """Each socket has 128 CPUs in 4 NUMA nodes, and each node 2 GPUs, with a NIC beside each."""
    shape = f"pack:{sockets} group:4 [numa(memory=64GB)] l3:2 core:8 pu:2"
    subprocess.run(["lstopo-no-graphics", "-f", "-i", shape, "--of", "xml", path], check=True)
    tree = ElementTree.parse(path)
    for domain, group in enumerate(tree.findall(".//object[@type='Group']")):
        for bus in (1, 2):
            for slot, kind in enumerate(("0302 [10de:2330]", "0207 [15b3:1021]")):
                device = ElementTree.SubElement(
                    group,
                    "object",
                    type="PCIDev",
                    pci_busid=f"{domain:04x}:{bus:02x}:{slot:02x}.0",
                    pci_type=f"{kind} [0000:0000] 00",
                )
            name = f"mlx5_{domain * 2 + bus}"
            ElementTree.SubElement(device, "object", type="OSDev", name=name, osdev_type="3")
    tree.write(path, xml_declaration=True, encoding="UTF-8")


def plan(folder: Path) -> None:
    """A plan for 1,024 CPUs with 64 GPUs and NICs, and for ten times as many, once probed."""

    def seconds(sockets: int, ranks: int, options: list[str]) -> float:
        command = [BUILD / "benchmarks/plan_time", folder / f"{sockets}.xml", "21", *options]
        counted, taken = subprocess.check_output([str(word) for word in command]).split()
        assert int(counted) == ranks, f"the plan has {int(counted)} ranks"
        return float(taken)

    for sockets in (8, 80):
        write_machine(folder / f"{sockets}.xml", sockets)
    choices: list[list[str]] = [[], ["scope", "machine"]]
    for options in choices:
        times = medians(
            3, {"1": lambda: seconds(8, 64, options), "10": lambda: seconds(80, 640, options)}
        )
        note(
            " ".join(["plan 64 GPUs", *options]),
            f"{times['1'] * 1e3:.2f} ms, target 5; 640 GPUs {times['10'] * 1e3:.2f} ms, "
            f"{times['10'] / times['1']:.1f} times that, target about 10",
        )
