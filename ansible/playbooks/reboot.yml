---
- name: Reboot each node into its next kernel, by the same steps
  ansible.builtin.import_playbook: upgrade.yml
  vars:
    cudafloor_mode: reboot
