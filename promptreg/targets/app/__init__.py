"""An app, run as it is in its own language and environment, with its model calls going through the recorder."""
