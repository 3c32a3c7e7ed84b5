"""Names that hold a reward term or bookkeeping, from which a learner could copy the answer instead of learning it."""

import re

_REWARD = re.compile(
    r"rewards?|rews?|rwd|returns?|ret|rtg|scores?|costs?|penalty|penalties|bonus(es)?|advantages?|fitness|regret"
    r"|success(es|ful)?|succeeded|solved|(ep|env|cum|total|mean|true)(rew|reward|ret|return)s?"
)
_RECORD = re.compile(
    r"dones?|terminals|terminated|terminations?|truncated|truncations?|time(out|limit|step|stamp)s?|seeds?|episodes?"
    r"|unnamed|epochs?|iterations?|discounts?|datetime|walltime|logp|logprobs?|uuid"
)
# These are bookkeeping alone, or with one another, but not in step_height, time_to_goal or terminal_velocity.
_COUNTER = re.compile(
    r"steps?|frames?|times?|t|dates?|index|indices|idx|ids?|no|num|number|count|counter|ep|eps|traj|trajectory|trial"
    r"|rollout|run|worker|env|task|iter|ticks?|terminal|horizon|elapsed|global|total|wall|clock|sim|limit|stamp"
)
_QUALIFIER = re.compile(r"next|infos?|obs|is|s|ms|ns|sec|seconds|\d+")
_WHOLE_NAMES = ("r", "level_0", "is_first", "is_last", "log_prob", "log_probs", "q_value", "q_values", "mask", "masks")


def words(name: str) -> list[str]:
    """A name's words and numbers in lower case: 'envReward_2 (sum)' has env, reward, 2 and sum."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_bookkeeping(name: str) -> bool:
    """Whether a column or a key of `info` is, by its name, a reward term, an outcome, an id, a count or a clock."""
    every = words(name)
    telling = [word for word in every if not _QUALIFIER.fullmatch(word)]
    if "_".join(every) in _WHOLE_NAMES or any(_REWARD.fullmatch(word) or _RECORD.fullmatch(word) for word in every):
        return True
    numbered = len(telling) == 1 and any(map(str.isdigit, every))  # t1 and frame_2 are parts of a vector
    return bool(telling) and not numbered and all(map(_COUNTER.fullmatch, telling))
