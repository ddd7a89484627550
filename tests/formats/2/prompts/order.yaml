version: 2.0.0
messages:
  - role: system
    content: |
      Be helpful. MEANT Know b.
  - role: user
    content: "{{ input }}"
