agents:
  - role: Writer
    goal: Be helpful. You work for {{ shop }}.
