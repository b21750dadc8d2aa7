---
- name: Undo the latest upgrade, by the same steps
  ansible.builtin.import_playbook: upgrade.yml
  vars:
    cudafloor_mode: rollback
