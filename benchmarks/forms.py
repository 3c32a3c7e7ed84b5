"""How many labels Reacher needs with `?` on its true terms, and without: `python benchmarks/forms.py [FOLDER]`.

A simulated oracle teaches, each agent trains for 30,000 steps, and its score is its mean true return over 100 fresh
episodes. Runs are kept in FOLDER, and one that is already there is not repeated. This needs MuJoCo.
"""

import json
import statistics
import subprocess
import sys
from pathlib import Path

SEEDS = (300, 301, 302)
FORM = """\
feature distance = hypot(fingertip_from_target_dx, fingertip_from_target_dy)
feature effort = joint0_motor ** 2 + joint1_motor ** 2

reward reach {
  otherwise -> -? * next.distance - ? * effort
}
"""


def score(folder: Path, command: list[str], seed: int) -> float:
    start = [*command, "Reacher-v5", "--steps", "30000", "--seed", str(seed), "--out", folder]
    words = [sys.executable, "-m", "pbrl_tui", *(["open", folder] if folder.exists() else start), "--json"]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)["return"]


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    (out / "form.pbrl").write_text(FORM)
    teach = ["teach", "--teacher", "oracle", "--labels"]
    conditions = {
        "true reward": ["train"],
        **{f"form, {n} labels": [*teach, str(n), "--set", f"rules={out / 'form.pbrl'}"] for n in (3, 10, 30)},
        **{f"no form, {n} labels": [*teach, str(n)] for n in (10, 30, 90)},
    }
    for name, command in conditions.items():
        scores = [score(out / f"{name}, seed {seed}", command, seed) for seed in SEEDS]
        print(f"| {name} | {statistics.mean(scores):.1f} | {', '.join(f'{each:.1f}' for each in scores)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "runs/forms"))
