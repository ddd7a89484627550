"""The questions that promptreg answers. Each is an `async` function that asks the engine for samples."""
