"""What every layer runs on: compilation, threads, memory, file writes, checks and wording."""
