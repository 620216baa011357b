"""What a cloud holds, as a stack file that adopts it."""
