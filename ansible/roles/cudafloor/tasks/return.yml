---
- name: Return to service
  become: true
  cudafloor.fleet.this_node:
    step: undrain
  timeout: "{{ cudafloor_task_timeout }}"

- name: Return by the site's own tasks
  ansible.builtin.include_tasks:
    file: "{{ cudafloor_return_tasks }}"
    apply:
      timeout: "{{ cudafloor_task_timeout }}"
  when: cudafloor_return_tasks is truthy
