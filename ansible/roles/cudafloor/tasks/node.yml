---
- name: Wait for this node's turn
  cudafloor.fleet.this_node:
    step: take_turn
  register: cudafloor_turn

- name: Leave it alone if it gets none
  ansible.builtin.meta: end_host
  when: not cudafloor_turn.goes

- name: Change the driver
  block:
    - name: Drain, install, reboot, gate and return
      when: not cudafloor_turn.in_service
      block:
        - name: Change
          ansible.builtin.import_tasks: change.yml
        - name: Return
          ansible.builtin.import_tasks: return.yml

    - name: End the silence
      become: true
      cudafloor.fleet.this_node:
        step: end_silence

    - name: Soak, and gate again with workloads on it
      become: true
      cudafloor.fleet.this_node:
        step: soak

    - name: Finish
      become: true
      cudafloor.fleet.this_node:
        step: finish
  rescue:
    - name: Recover
      ansible.builtin.import_tasks: recover.yml
