---
- name: Restart the exporter
  become: true
  ansible.builtin.systemd_service:
    name: cudafloor
    state: restarted
    daemon_reload: true
  when: not ansible_check_mode
