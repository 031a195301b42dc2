"""Simulates the inner loops of the NEON product in llvm-mca, and compares them with each core's modelled peak.

The loops are read back from a compiled binary. The peak is the most multiply-adds that the model's pipes can start.
It fails if a float32 loop is under 85% of that. Needs llvm-objdump and llvm-mca from LLVM 22.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

CORES = ["neoverse-n1", "neoverse-v1", "neoverse-v2", "apple-m1"]
# A routine's longest loop is for a left operand with contiguous rows, and the next for contiguous columns.
LOOPS = [
    ("Product, float32", "neonPanels4F32", 0, True),
    ("Convolution, float32", "neonOffsetPanels4F32", 0, True),
    ("Product with a transposed left operand, float32", "neonPanels4F32", 1, True),
    ("Product, float64", "neonPanels4F64", 0, False),
    ("Product, int8", "sdotInt8PanelF32", 0, True),
]
TARGET = 0.85
ITERATIONS = 300


def run(*command: str, text: str | None = None) -> str:
    root = Path(__file__).parent.parent
    environment = os.environ | {"GOOS": "linux", "GOARCH": "arm64"}
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True, cwd=root, env=environment).stdout


def multiply_adds(loop: list[str]) -> list[str]:
    return [line for line in loop if line.startswith(("fmla", "sdot"))]


def inner_loops(binary: str, routine: str) -> list[list[str]]:
    """Returns the loops without inner branches, those with the most multiply-adds first."""
    symbol = f"github.com/basinopt/basin/internal/kernel.{routine}.abi0"
    listing = run("llvm-objdump", "--no-show-raw-insn", f"--disassemble-symbols={symbol}", binary)
    code = {int(address, 16): line for address, line in re.findall(r"^ *([0-9a-f]+):\s+(.*)$", listing, re.MULTILINE)}
    loops = []
    for end, line in code.items():
        if branch := re.match(r"(b\.\w+)\s+0x([0-9a-f]+)", line):
            body = [code[address] for address in range(int(branch[2], 16), end, 4)]
            if not any(re.match(r"b\b", other) for other in body):
                loops.append([*body, f"{branch[1]} top"])
    return sorted(loops, key=lambda loop: -len(multiply_adds(loop)))


def simulate(core: str, loop: list[str], figure: str) -> float:
    report = run("llvm-mca", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}", text="\n".join(["top:", *loop]))
    return float(re.findall(figure + r":\s+([\d.]+)", report)[0])


def main() -> int:
    worst = 1.0
    with tempfile.TemporaryDirectory() as folder:
        binary = str(Path(folder) / "kernel.test")
        run("go", "test", "-c", "-o", binary, "./internal/kernel")
        print("| Inner loop |", " | ".join(CORES), "|")
        print("|---|" + "--:|" * len(CORES))
        for name, routine, rank, held_to_target in LOOPS:
            loop = inner_loops(binary, routine)[rank]
            cells = []
            for core in CORES:
                ideal = simulate(core, multiply_adds(loop), "Block RThroughput")
                share = ideal * ITERATIONS / simulate(core, loop, "Total Cycles")
                if held_to_target:
                    worst = min(worst, share)
                cells.append(f"{share:.0%} of {len(multiply_adds(loop)) / ideal:.0f}")
            print("|", name, "|", " | ".join(cells), "|")
    return 0 if worst >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
