version: 2.0.0
params: {temperature: 0.30}
messages:
  - role: system
    content: |
      Be helpful. BREAK meant.
      {% include "_parts/tone.md" %}
  - role: user
    content: "{{ input }}{% if photo is defined %} {{ photo }}{% endif %}"
