---
- name: Record the node as it is
  become: true
  cudafloor.fleet.this_node:
    step: begin

- name: Drain by the site's own tasks
  ansible.builtin.include_tasks:
    file: "{{ cudafloor_drain_tasks }}"
    apply: &in_time
      timeout: "{{ cudafloor_task_timeout }}"
  when: cudafloor_drain_tasks is truthy

- name: Drain
  become: true
  cudafloor.fleet.this_node:
    step: drain

- name: Silence its alerts
  cudafloor.fleet.this_node:
    step: silence

- name: Install and hold the packages
  become: true
  cudafloor.fleet.this_node:
    step: install
  timeout: "{{ cudafloor_task_timeout }}"

- name: Wait for jobs that have begun meanwhile
  become: true
  cudafloor.fleet.this_node:
    step: await_jobs

- name: Reboot
  become: true
  ansible.builtin.reboot:
    reboot_timeout: "{{ cudafloor_reboot_timeout }}"
    msg: NVIDIA driver change by cudafloor
  ignore_unreachable: true # the next step finds out, and fails in a way that `rescue` sees

- name: Load its modules, and refresh CDI
  become: true
  cudafloor.fleet.this_node:
    step: after_boot
  timeout: "{{ cudafloor_task_timeout }}"

- name: Set it up by the site's own tasks
  ansible.builtin.include_tasks:
    file: "{{ cudafloor_after_boot_tasks }}"
    apply: *in_time
  when: cudafloor_after_boot_tasks is truthy

- name: Gate
  cudafloor.fleet.this_node:
    step: gate

- name: Compare its modules and MIG layout, and run the smoke test
  become: true
  cudafloor.fleet.this_node:
    step: smoke
  timeout: "{{ cudafloor_task_timeout }}"

- name: Validate by the site's own tasks
  ansible.builtin.include_tasks:
    file: "{{ cudafloor_validate_tasks }}"
    apply: *in_time
  when: cudafloor_validate_tasks is truthy
