---
- name: Provide Python 3.10 or newer
  become: true
  cudafloor.fleet.python:
    archive: "{{ cudafloor_exporter_python_archive }}"
