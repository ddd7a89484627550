version: 1.0.0
messages:
  - role: system
    content: |
      Make no promises. Be kind.
  - role: user
    content: "{{ input }}"
