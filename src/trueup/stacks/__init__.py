"""Lock, observe, plan, execute: the one sequence that everything which deploys a stack calls."""
