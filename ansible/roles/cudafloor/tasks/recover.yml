---
- name: Weigh the failure
  cudafloor.fleet.this_node: &weigh
    step: weigh_failure
    task: "{{ ansible_failed_task.name | default('') }}"
    message: "{{ ansible_failed_result.msg | default('') | string }}"
    timed_out: "{{ ansible_failed_result.timedout is defined }}"
  register: cudafloor_failure

- name: Take the node back to where it was
  when: cudafloor_failure.remedy != 'strand'
  block:
    - name: Roll back
      ansible.builtin.include_tasks: change.yml
      when: cudafloor_failure.remedy == 'roll back'

    - name: Return
      ansible.builtin.import_tasks: return.yml

    - name: End the silence
      become: true
      cudafloor.fleet.this_node:
        step: end_silence

    - name: Finish
      become: true
      cudafloor.fleet.this_node:
        step: finish
  rescue:
    - name: Leave the node as it is, and page
      cudafloor.fleet.this_node: *weigh
