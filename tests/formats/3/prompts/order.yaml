version: 2.0.1
messages:
  - role: system
    content: |
      Be helpful. BREAK retired.
  - role: user
    content: "{{ input }}"
