"""What the product can be asked to do, as data, and the ways to have it done: in this process, or in a job.

The CLI, the TUI and the public Python API all act through these actions.
"""
