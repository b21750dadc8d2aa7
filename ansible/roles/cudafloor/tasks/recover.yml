---
- name: Weigh the failure
  cudafloor.fleet.this_node: &weigh
    step: weigh_failure
    task: "{{ ansible_failed_task.name | default('') }}"
    message: "{{ ansible_failed_result.msg | default('') | string }}"
  register: cudafloor_failure

- name: Take the node back to where it was
  when: cudafloor_failure.remedy != 'strand'
  block:
    - name: Roll back
      ansible.builtin.include_tasks: change.yml
      when: cudafloor_failure.remedy == 'roll back'

    - name: Return
      ansible.builtin.import_tasks: return.yml

    - name: Finish
      become: true
      cudafloor.fleet.this_node:
        step: finish
  rescue:
    - name: Leave the node as it is, and page
      cudafloor.fleet.this_node: *weigh
