---
- name: Return to service
  become: true
  cudafloor.fleet.this_node:
    step: undrain
  timeout: "{{ cudafloor_task_timeout }}"

- name: Return by the site's own tasks
  ansible.builtin.include_tasks: "{{ cudafloor_return_tasks }}"
  when: cudafloor_return_tasks is truthy

- name: End the silence
  cudafloor.fleet.this_node:
    step: end_silence
