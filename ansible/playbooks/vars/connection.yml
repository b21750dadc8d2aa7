---
ansible_pipelining: "{{ cudafloor_pipelining | default(true) }}"
# Ansible's own order, after the Python that `install` may have brought. RHEL's python3 is too old to come first.
ansible_interpreter_python_fallback:
  - /opt/cudafloor/python/bin/python3
  - python3.14
  - python3.13
  - python3.12
  - python3.11
  - python3.10
  - python3.9
  - python3
