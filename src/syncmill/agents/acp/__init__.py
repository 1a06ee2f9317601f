"""Any Agent Client Protocol server as an agent.

The protocol is a dialogue, and the process runner gives a process its stdin once. So the runner starts a
bridge, which holds the dialogue and prints events for the driver. The protocol's library is slow to
import, and only the bridge's process loads it.
"""
