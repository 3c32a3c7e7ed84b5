import pytest

from pbrl_tui.data.bookkeeping import is_bookkeeping

KEPT_FROM_LEARNERS = (
    "rewards,env_reward,reward_ctrl,envReward,REWARD (sum),next.reward,infos/reward_run,return,eprew,ctrl_cost,score,r,"
    "is_success,dones,terminals,timeouts,TimeLimit.truncated,seed,index,Unnamed: 0.1,level_0,time,Time (s),t,"
    "timestamp,frame_index,global_step,traj_id,episode_length,is_first"
)
FEATURES = (
    "x,row,progress,goal_distance,step_height,time_to_goal,terminal_velocity,index_finger,obs_3,obs,t1,s,r_wheel,"
    "turn_rate,screw,next.x,x_position,contact_count,action_0"
)


@pytest.mark.parametrize(("names", "expected"), [(KEPT_FROM_LEARNERS, True), (FEATURES, False)])
def test_reward_terms_and_bookkeeping_are_told_from_features_by_name(names, expected):
    assert [name for name in names.split(",") if is_bookkeeping(name) != expected] == []
