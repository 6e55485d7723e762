import pytest

from netsim import Scheme, Team, learning
from netsim.errors import SimulationError
from tests.support import run


def test_a_scheme_whose_agents_share_state_is_not_taken_for_timing_blind():
    class Whispering(Scheme):
        timing_blind = True

        def team(self, problem):
            net, speakers = problem.whole_net(), []

            async def agent(node):
                speakers.append(node.name)
                for _ in node.rounds():
                    node.checkpoint(net.initial * speakers.index(node.name))

            return Team(dict.fromkeys(problem.nodes, agent), learning.NodeModels(problem, net))

    data = {"source": "digits", "partition": {"kind": "labels", "per_node": 4}}
    with pytest.raises(SimulationError, match="depends on which agent runs first"):
        run(Whispering, data=data)
