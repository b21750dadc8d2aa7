---
- name: Provide Python
  ansible.builtin.import_tasks: python.yml

- name: Unpack cudafloor, count the GPUs, and find their devices' group
  become: true
  cudafloor.fleet.release:
    config: "{{ cudafloor_exporter_config }}"
    flags: "{{ cudafloor_exporter_flags }}"
    listen_address: "{{ cudafloor_exporter_listen_address }}"
  register: cudafloor_exporter_release

- name: Make the config directory
  become: true
  ansible.builtin.file:
    path: /etc/cudafloor
    state: directory
    mode: "0755"

- name: Write the config file
  become: true
  ansible.builtin.copy:
    content: "{{ cudafloor_exporter_release.config | to_nice_yaml }}"
    dest: /etc/cudafloor/config.yml
    mode: "0644"
  notify: Restart the exporter

- name: Write the service
  become: true
  ansible.builtin.template:
    src: cudafloor.service.j2
    dest: /etc/systemd/system/cudafloor.service
    mode: "0644"
  notify: Restart the exporter

- name: Link the command
  become: true
  ansible.builtin.file:
    src: "{{ cudafloor_exporter_release.command }}"
    dest: /usr/local/bin/cudafloor
    state: link
    force: true
    follow: false

- name: Start the exporter
  become: true
  ansible.builtin.systemd_service:
    name: cudafloor
    state: started
    enabled: true
  when: not ansible_check_mode

- name: Restart it if it has changed
  ansible.builtin.meta: flush_handlers

- name: Wait until it listens
  ansible.builtin.wait_for:
    host: "{{ cudafloor_exporter_listen_address.rpartition(':')[0].strip('[]') or '127.0.0.1' }}"
    port: "{{ cudafloor_exporter_listen_address.rpartition(':')[2] }}"
    timeout: 120
    msg: The exporter has not started. See `journalctl -u cudafloor` on the node.
  when: not ansible_check_mode

- name: List it among the scrape targets
  cudafloor.fleet.scrape_target:
    path: "{{ cudafloor_exporter_targets_file }}"
    address: "{{ cudafloor_exporter_address }}"
    labels: >-
      {{ {'instance': cudafloor_instance | default(inventory_hostname), 'node': inventory_hostname}
         | combine(cudafloor_exporter_labels) }}
