"""What an agent always does, learnt from its own traffic."""
