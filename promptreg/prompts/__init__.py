"""A prompt's text: the formats that hold it, the constants in code, and the engines that render it."""
