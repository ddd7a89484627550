"""All that is stored or fingerprinted. Later releases must open it, so it changes only with a new `format`."""
