"""How many labels Reacher needs with `?` on its true terms, and without: `python benchmarks/forms.py [FOLDER]`.

A simulated oracle gives the labels. Runs are kept in FOLDER, and one that is already there is not repeated. This needs
MuJoCo. docs/benchmarks/language.md describes the two tables.
"""

import sys
from pathlib import Path

import numpy as np

import pbrl_tui as pbrl
from pbrl_tui.engine.runs import summarise
from pbrl_tui.store.run import Run

ENV, STEPS, SEEDS = "Reacher-v5", 30_000, (300, 301, 302)
FORM = """\
feature distance = hypot(fingertip_from_target_dx, fingertip_from_target_dy)
feature effort = joint0_motor ** 2 + joint1_motor ** 2

reward reach {
  otherwise -> -? * next.distance - ? * effort
}
"""
OUT = Path(sys.argv[1] if sys.argv[1:] else "runs/forms")


def taught(name: str, form: bool, labels: int, seed: int, **settings: object) -> Run:
    folder = OUT / f"{name}-{'form' if form else 'free'}-{labels}-{seed}"
    if not folder.exists():
        rules = OUT / "form.pbrl" if form else None
        pbrl.teach(teacher="oracle", labels=labels, seed=seed, rules=rules, out=folder, **settings)
    return Run(folder)


def row(form: bool, labels: int, values: list[float], digits: int) -> None:
    mean, *each = (f"{value:.{digits}f}" for value in (np.mean(values), *values))
    print(f"| {'With' if form else 'Without'} a form | {labels} | {mean} | {', '.join(each)} |", flush=True)


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / "form.pbrl").write_text(FORM)
    if not (reference := OUT / "reference").exists():
        pbrl.train(ENV, steps=STEPS, seed=SEEDS[0], out=reference)
    recording = Run(reference).episodes.recording()
    columns, true = recording.steps().columns, recording.true_rewards()

    print(f"The correlation with the true step reward, over {len(recording.episodes)} recorded episodes:")
    for labels in (3, 10, 30, 90):
        for form in (True, False):
            runs = [taught("recorded", form, labels, seed, from_=reference) for seed in SEEDS]
            learnt = [run.versions.latest().rules.evaluate(columns)[1] for run in runs]
            row(form, labels, [np.corrcoef(each, true)[0, 1] if np.ptp(each) else 0.0 for each in learnt], 4)

    print(f"The agent's true return. Trained on the true reward, it gets {summarise(Run(reference))['return']:.1f}:")
    for form, labels in ((True, 10), (False, 30)):
        runs = [taught("online", form, labels, seed, env=ENV, steps=STEPS) for seed in SEEDS]
        row(form, labels, [summarise(run)["return"] for run in runs], 1)


if __name__ == "__main__":
    main()
