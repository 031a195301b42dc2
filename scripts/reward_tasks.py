"""Writes the made-up tasks of docs/results.md's reward runs, and scores "longest".

    python scripts/reward_tasks.py FOLDER    writes TASK.jsonl and TASK-test.jsonl, which share no question
    python scripts/reward_tasks.py           is a --reward-command for the task "longest"
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path

WORDS = (
    "ox cat dog sun map pen fish milk road tree lamp apple house river bread chair garden window "
    "pencil forest bridge kitchen morning teacher library elephant mountain hospital umbrella "
    "chocolate telephone newspaper basketball strawberry"
)


def largest(rng: random.Random) -> dict[str, str]:
    numbers = rng.sample(range(10, 100), 3)
    return {"question": "Largest of {}, {}, {}:".format(*numbers), "answer": str(max(numbers))}


def sums(rng: random.Random) -> dict[str, str]:
    a, b = rng.randrange(10, 100), rng.randrange(10, 100)
    return {"question": f"{a} plus {b} is", "answer": str(a + b)}


def longest(rng: random.Random) -> dict[str, str]:
    """Has no answer: the program knows it."""
    while True:
        words = rng.sample(WORDS.split(), 3)
        if len({len(word) for word in words}) == 3:
            return {"question": "Longest word of {}, {}, {}:".format(*words)}


def differences(rng: random.Random) -> dict[str, str]:
    a, b = sorted(rng.sample(range(10, 100), 2))
    return {"question": f"{b} minus {a} is", "answer": str(b - a)}


def smallest(rng: random.Random) -> dict[str, str]:
    numbers = rng.sample(range(10, 100), 3)
    return {"question": "Smallest of {}, {}, {}:".format(*numbers), "answer": str(min(numbers))}


def earliest(rng: random.Random) -> dict[str, str]:
    words = rng.sample(WORDS.split(), 3)
    return {"question": "Earliest of {}, {}, {}:".format(*words), "answer": min(words)}


# Each task, with the solved example that begins its prompt. Results are from the first three, and settings from the others.
TASKS = {
    largest: "Largest of 31, 75, 46: 75",
    sums: "31 plus 45 is 76",
    longest: "Longest word of hat, monkey, door: monkey",
    differences: "75 minus 31 is 44",
    smallest: "Smallest of 75, 31, 46: 31",
    earliest: "Earliest of monkey, door, hat: door",
}


def right_answer(row: dict[str, str]) -> str:
    return row.get("answer") or max(row["question"].removeprefix("Longest word of ").rstrip(":").split(", "), key=len)


def score(row: dict[str, str], answer: str) -> float:
    """1 if the first line of the answer is exactly right."""
    return float(answer.lstrip(" ").split("\n")[0].strip() == right_answer(row))


def write(folder: Path, task: Callable[[random.Random], dict[str, str]]) -> None:
    rng = random.Random(task.__name__)
    rows: dict[str, str] = {}
    while len(rows) < 2300:
        row = task(rng)
        rows[row["question"]] = json.dumps(row) + "\n"
    lines = list(rows.values())
    (folder / f"{task.__name__}.jsonl").write_text("".join(lines[:2000]))
    (folder / f"{task.__name__}-test.jsonl").write_text("".join(lines[2000:]))


def main() -> None:
    if len(sys.argv) > 1:
        for task in TASKS:
            write(Path(sys.argv[1]), task)
        return
    for line in sys.stdin:
        request = json.loads(line)
        print(score(request["row"], request["answer"]), flush=True)


if __name__ == "__main__":
    main()
