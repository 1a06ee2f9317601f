"""An agent's own interactive screen in tmux: in the checkout, or in a workspace whose checkpoints are runs."""
