"""What an agent may do at its node, and the three ways to run agents: recorded on an instant
network, replayed on the real one, or coupled to the real one."""

from netsim.agents.mail import Message
from netsim.agents.node import Node
from netsim.agents.team import Agent, Team

__all__ = ["Agent", "Message", "Node", "Team"]
