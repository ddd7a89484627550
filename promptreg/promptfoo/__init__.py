"""All that serves promptfoo's projects. The registry names its source, provider and checks, as a plugin's."""
