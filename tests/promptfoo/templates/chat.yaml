- role: system
  content: |
    Tags: {{ tags | join(", ") }}
- role: user
  content: "{{ text }}"
