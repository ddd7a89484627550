version: 2.0.0
params: {temperature: 0.30, stop: [END]}
messages:
  - role: system
    content: |
      Be helpful. BREAK plain.
      {% include "_parts/tone.md" %}
  - {role: user, content: Hello}
  - {role: assistant, content: Hello yourself}
  - role: user
    content: "{{ input }}"
