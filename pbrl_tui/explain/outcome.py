"""What a finished run achieved, and what to doubt about it. Every command, screen and page tells it from here."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

from pbrl_dsl import Rules
from pbrl_tui.explain.words import count, figure, percent
from pbrl_tui.settings import Teach
from pbrl_tui.store.edits import current
from pbrl_tui.store.run import CHECKPOINT, RULES, Run
from pbrl_tui.store.versions import Version

SIGNIFICANT = 1.645
"""Standard errors by which a mean must lead: the one-sided 95% point of the normal distribution."""
MORE_STEPS, MORE_LABELS = 20_000, 20


class Score(NamedTuple):
    """An episode's return by one reward: its mean and standard deviation, for the agent and for random actions."""

    measure: str
    mean: float
    sd: float | None
    random: float | None
    random_sd: float | None
    episodes: int | None

    @property
    def flat(self) -> bool:
        """Whether several episodes all had the same return, whoever acted."""
        return self.mean == self.random and self.sd == self.random_sd == 0 and self.episodes != 1

    @property
    def like_random(self) -> bool:
        """Whether the lead over random actions is within chance: mean - random ≤ z √((sd² + random_sd²) / n)."""
        if self.random is None or not self.episodes:
            return False
        error = math.hypot(self.sd or 0, self.random_sd or 0) / math.sqrt(self.episodes)
        return self.mean - self.random <= SIGNIFICANT * error

    def __str__(self) -> str:
        spread = "" if self.sd is None else f" ± {figure(self.sd)}"
        beside = "" if self.random is None else f" (random actions: {figure(self.random)})"
        return f"{figure(self.mean)}{spread} an episode by {self.measure}{beside}"


class Caveat(NamedTuple):
    code: str
    """stale, untrained, flat, like-random, unaligned or out-of-pairs."""
    message: str
    advice: str
    command: str
    """Carries the advice out."""

    def sentence(self, keys: str = "") -> str:
        """A screen gives the `keys` that reach the workbench's dialog for going on, in place of `pbrl open`."""
        how = keys if keys and self.command.startswith("pbrl open") else f"`{self.command}`"
        return f"{self.message} {self.advice}: {how}."


@dataclass(frozen=True)
class Outcome:
    taught: Score | None
    """By the rules that the agent trained on."""
    true: Score | None
    success: float | None
    random_success: float | None
    caveats: list[Caveat]

    @property
    def warnings(self) -> list[str]:
        return [caveat.sentence() for caveat in self.caveats]

    def scores(self, *, reveal: bool) -> list[str]:
        """What was taught comes first. The true reward, and success by it, are left out unless `reveal`."""
        lines = [f"Score: {self.taught}."] if self.taught else []
        if reveal and self.true:
            lines.append(f"{'True score' if self.taught else 'Score'}: {self.true}.")
        if reveal and self.success is not None:
            beside = "" if self.random_success is None else f" (random actions: {percent(self.random_success)})"
            lines.append(f"Success: {percent(self.success)}{beside}.")
        return lines


def taught_by_person(run: Run) -> bool:
    """If so, the true reward is hidden until they ask: it may not be what they want, and it would sway their labels."""
    return run.settings.needs_person


def has_own_aim(run: Run) -> bool:
    """Whether the teacher, a person or the user's function, need not want the true reward. Then it judges nothing."""
    return taught_by_person(run) or (isinstance(run.settings, Teach) and run.settings.teacher == "function")


def labels_only(run: Run) -> bool:
    """Whether it is a teach run with no agent of its own: its episodes are recorded, or another trainer's."""
    return isinstance(settings := run.settings, Teach) and (settings.offline or settings.external)


def outcome(run: Run) -> Outcome:
    """Empty until the run has finished."""
    if run.status().state != "finished":
        return Outcome(None, None, None, None, [])
    stored, latest = run.meta.summary, current(run)
    trained_on = _trained_on(run, stored) if latest and "rules_return" in stored else None
    stale = bool(latest and trained_on and _reward(trained_on.rules) != _reward(latest.rules))
    measure = "your rules" if has_own_aim(run) else "the rules"
    measure += f" of revision {trained_on.revision}" if trained_on and stale else ""
    measure += ", on the episodes that chose it" * ("rules_return_sd" not in stored)  # as in format 1
    taught = _score(stored, "rules_return", measure) if trained_on else None
    true = _score(stored, "return", "the true rules" if run.truth else "the environment's own reward")
    caveats = [*_about_labels(run, latest)]
    if run.kind in ("teach", "train", "coach") and not labels_only(run):
        flat = any(each.code == "flat" for each in caveats)
        caveats += _about_agent(run, stored, taught, true, stale=stale, flat=flat)
    return Outcome(taught, true, stored.get("success"), stored.get("random_success"), caveats)


def _score(stored: Mapping[str, Any], key: str, measure: str) -> Score | None:
    others = (stored.get(name) for name in (f"{key}_sd", f"random_{key}", f"random_{key}_sd", "evaluation"))
    return None if stored.get(key) is None else Score(measure, stored[key], *others)


def _about_labels(run: Run, latest: Version | None) -> Iterator[Caveat]:
    if isinstance(settings := run.settings, Teach) and run.labels.used < settings.labels:
        message = f"The pairs ran out after {count(run.labels.used, 'label')}."
        yield Caveat("out-of-pairs", message, "See what they taught", f"pbrl explain {run.word}")
    if not latest:
        return
    first, *others = latest.rules.rules
    alone = latest.author == "learner" and not others and not first.pinned and first.constant is not None
    if alone or all(rule.constant == 0 or not any(term.weight for term in rule.terms) for rule in latest.rules.rules):
        cause = "Every rule pays 0"
        if latest.author == "learner" and not any(rule.pinned for rule in latest.rules.rules):
            tied = all(label.preference == 0.5 for label in run.labels.current())
            cause = "No label chose a side" if tied else "The labels show no pattern"
        yield Caveat("flat", f"{cause}, so the reward is flat.", *_better_reward(run))


def _about_agent(
    run: Run, stored: Mapping[str, Any], taught: Score | None, true: Score | None, *, stale: bool, flat: bool
) -> Iterator[Caveat]:
    """The first thing that is wrong, which explains any that would follow."""
    judged = taught or (None if has_own_aim(run) else true)
    train = _more_feedback(run) if run.kind == "coach" else ("Train on", f"{run.reopen} --steps {MORE_STEPS}")
    if stale:
        yield Caveat("stale", "The agent is stale: it has not trained on the latest rules.", *train)
    elif _untrained(run, stored):
        why = "it was given no cue" if run.kind == "coach" else "it has taken no gradient step"
        yield Caveat("untrained", f"The agent is untrained: {why}.", *train)
    elif flat or not judged:
        return
    elif judged.flat and run.kind != "coach":
        message = f"The reward was flat: every episode scored {figure(judged.mean)}, whatever the actions."
        yield Caveat("flat", message, *_better_reward(run))
    elif judged.like_random:
        yield Caveat("like-random", "The agent is no better than random actions.", *train)
    elif run.kind == "teach" and not has_own_aim(run) and true and true.like_random:
        message = "By the true reward, the agent is no better than random actions."
        yield Caveat("unaligned", message, *_more_feedback(run))


def _more_feedback(run: Run) -> tuple[str, str]:
    noun = "cues" if run.kind == "coach" else "labels"
    return f"Give more {noun}", f"{run.reopen} --{noun} {MORE_LABELS}"


def _better_reward(run: Run) -> tuple[str, str]:
    if run.kind == "teach":
        return _more_feedback(run)
    if len(run.versions):
        return f"See where each rule fires, then edit {RULES}", f"pbrl explain {run.word}"
    return "Teach it a reward", "pbrl teach ENV"


def _reward(rules: Rules) -> object:
    """All that decides what the rules pay."""
    return [(rule.when, rule.then) for rule in rules.rules], {name: str(each) for name, each in rules.derived.items()}


def _trained_on(run: Run, stored: Mapping[str, Any]) -> Version | None:
    """Format 1 did not store it: there it is the last version made before the last step, or from the last labels."""
    if "revision" in stored:
        return run.versions.get(stored["revision"])
    end, (found, *later) = run.status().step, run.versions.all()
    for version in later:
        if not (found.step <= version.step < end or (version.author == "learner" and version.labels > found.labels)):
            break
        found = version
    return found


def _untrained(run: Run, stored: Mapping[str, Any]) -> bool:
    """Format 1 did not count gradient steps, but its checkpoint holds Adam's moments only after the first."""
    if run.kind == "coach" or "gradient_steps" in stored:
        return bool(stored.get("cues" if run.kind == "coach" else "gradient_steps") == 0)
    try:
        with ZipFile(run.folder / CHECKPOINT) as checkpoint:
            return not any("exp_avg" in name for name in checkpoint.namelist())
    except (OSError, BadZipFile):
        return False
