---
- name: Run one file of the site's own tasks
  block:
    - name: Include it
      ansible.builtin.include_tasks:
        file: "{{ cudafloor_next.tasks }}"
        apply:
          timeout: "{{ cudafloor_task_timeout }}"
  rescue:
    - name: Note that it failed
      cudafloor.fleet.this_node:
        step: site_tasks_failed
        task: "{{ ansible_failed_task.name | default(ansible_failed_task.action, true) | default('') }}"
        message: "{{ ansible_failed_result.msg | default('') | string }}"
        timed_out: "{{ ansible_failed_result.timedout is defined }}"

- name: Carry on
  ansible.builtin.include_tasks: node.yml
