import numpy as np
import pytest

from pbrl_dsl import Rules
from pbrl_tui.agents.policy import Policy
from pbrl_tui.agents.rl.agent import Agent
from pbrl_tui.agents.rl.collector import RolloutCollector
from pbrl_tui.envs.copies import Copies
from pbrl_tui.envs.profile import Profile
from pbrl_tui.envs.task import Task
from pbrl_tui.errors import RunError
from pbrl_tui.settings import Environment, Training
from pbrl_tui.store.files import load_arrays, save_arrays

COPIES = 5


def rules(*lines):
    return Rules.parse("\n".join(["reward r {", *lines, "}"]))


def new_agent(name, reward, seed=0, saved=None, **settings):
    task, rng = Task(Environment(id=name)), np.random.default_rng(seed)
    collector = RolloutCollector(Copies(task, Profile(1e-5, True, "process")), rng, own_reward=False)
    steps = [] if saved else [collector.step(collector.exploration.random()) for _ in range(40)]
    agent = Agent(collector, Training(**settings), rng, steps, saved or {})
    agent.buffer.relabel(reward)
    return agent


def test_a_new_reward_reaches_every_transition_after_the_buffer_wraps():
    agent = new_agent("pendulum", rules("otherwise -> 5"), buffer=130)
    agent.advance()
    buffer = agent.buffer
    assert buffer.full and buffer.pos and (buffer.rewards == 5).all()
    agent.buffer.relabel(rules("otherwise -> torque"))
    assert buffer.rewards == pytest.approx(2 * buffer.actions[..., 0], abs=1e-6)  # Pendulum's torque runs to 2
    agent.advance()
    assert buffer.rewards == pytest.approx(2 * buffer.actions[..., 0], abs=1e-6)


def test_termination_earns_the_absorbing_state():
    buffer = new_agent("cartpole", rules("when ended -> -3", "otherwise -> 1"), gamma=0.9).buffer
    fell = buffer.dones[:40] == 1
    assert fell.any()
    assert buffer.rewards[:40] == pytest.approx(np.where(fell, 1 + 9 * -3, 1))


def test_batches_do_not_depend_on_the_rewards_scale_or_offset():
    batches = []
    for going, ended in (("theta", 2), ("100 * theta - 7", 193)):
        buffer = new_agent("cartpole", rules(f"when ended -> {ended}", f"otherwise -> {going}")).buffer
        batches.append(buffer.sample(200).rewards.numpy())
    assert batches[0] == pytest.approx(batches[1], rel=1e-3, abs=1e-3)


def test_a_reward_that_is_not_finite_names_its_rule():
    with pytest.raises(RunError, match=r"step [\d,]+ of training.*log\(torque\)"):
        new_agent("pendulum", rules("otherwise -> log(torque)"))


@pytest.mark.parametrize(("name", "reward"), [("pendulum", "cos_theta"), ("cartpole", "-abs(theta)")])
def test_the_saved_policy_and_checkpoint_are_the_agent(tmp_path, name, reward):
    agent = new_agent(name, rules(f"otherwise -> {reward}"))
    agent.advance()
    if name == "cartpole":  # DQN's policy is its target network
        agent.model.q_net.load_state_dict(agent.model.q_net_target.state_dict())
    agent.policy().save(tmp_path / "policy.npz")
    policy = Policy.load(tmp_path / "policy.npz")
    seen = np.random.default_rng(0).normal(size=(COPIES, len(policy.standardise.centre))).astype(np.float32)
    outputs = agent.model.predict(policy.standardise(seen), deterministic=True)[0]
    expected = np.array([policy.actions.decode(output) for output in outputs])
    assert policy.predict(seen)[0] == pytest.approx(expected, abs=1e-5)
    assert policy.predict(seen[0])[0] == pytest.approx(expected[0], abs=1e-5)

    save_arrays(tmp_path / "checkpoint.npz", agent.state())
    resumed = new_agent(name, agent.buffer.rules, seed=1, saved=load_arrays(tmp_path / "checkpoint.npz"))
    for each in (agent, resumed):  # the same next update shows that the optimisers and the buffer came back too
        each.buffer.relabel(agent.buffer.rules)
        each.buffer.cut(np.ones(COPIES, bool))
        each.model.set_random_seed(2)
        each.model.train(3, 32)
    for ours, theirs in zip(agent.model.policy.parameters(), resumed.model.policy.parameters(), strict=True):
        assert ours.detach().numpy() == pytest.approx(theirs.detach().numpy(), abs=1e-6)


@pytest.mark.parametrize("dense", [0, 1e-3])
def test_a_sparse_reward_trains_alike_at_any_scale_and_after_a_resume(dense):
    largest = []
    for size in (1, 1000):
        sparse = rules(f"when theta_dot > 100 -> {size}", f"otherwise -> {size * dense} * cos_theta")
        agent = new_agent("pendulum", sparse)
        step = agent._collector.step(np.zeros((COPIES, 1)))
        step.rows[0, 2] = 101
        agent.buffer.store(step, agent.standardise)
        largest.append(agent.buffer.sample(5000).rewards.max().item())
        agent.buffer.relabel(sparse)  # as a resumed run does
        largest.append(agent.buffer.sample(5000).rewards.max().item())
    assert largest == pytest.approx([largest[0]] * 4, rel=0.01)
    assert 1 < largest[0] < 11
