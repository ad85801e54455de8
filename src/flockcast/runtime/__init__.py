"""What every layer runs on: compilation, threads, progress, memory and file writes."""
